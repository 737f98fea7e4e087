import { z } from 'zod';
import { DURATION_PATTERN, type Duration, toMillis } from '../duration.ts';
import { mergeLevels } from '../merge.ts';
import { CAUSES, type Cause, traitsOf } from './causes.ts';
import type { Limits, RestartPolicy } from './policy.ts';

export const durationSchema = z.custom<Duration>(
  (value) => typeof value === 'string' && DURATION_PATTERN.test(value),
  "write a number and one unit, such as '90s', '15m', '2h' or '7d'",
);

const modeSchema = z.enum(['on-failure', 'never', 'always']);

const ruleSchema = z
  .strictObject({
    /** The job's own exit codes to match. Default: any ending. */
    exitCodes: z.array(z.int().min(1).max(255)).optional(),
    /** The causes to match. Default: any. */
    causes: z.array(z.enum((Object.keys(CAUSES) as Cause[]).filter((cause) => !traitsOf(cause).isFixed))).optional(),
    /** `fail` ends the stage, `retry` spends the failure budget, and `preemption` spends the preemption budget. */
    action: z.enum(['fail', 'retry', 'preemption']),
  })
  .refine((rule) => rule.exitCodes || rule.causes, 'give exitCodes, causes or both');

const settingsSchema = z.strictObject({
  /** `never` for a job that is not safe to repeat, even after a preemption; `always` for streaming. Default `on-failure`. */
  mode: modeSchema.nullish(),
  /** The stage fails at this many failed attempts, so 1 means no retry. Default 3. */
  maxFailures: z.int().min(1).max(1000).nullish(),
  /** The stage fails at this many attempts lost to infrastructure. Default 10. */
  maxPreemptions: z.int().min(1).max(1000).nullish(),
  /** The job moves to on-demand nodes after this many lost attempts. Default 2. */
  onDemandAfter: z.int().min(1).nullish(),
  /** The pause between attempts doubles from `initial` (default 30s) up to `max` (default 10m). */
  backoff: z.strictObject({ initial: durationSchema.nullish(), max: durationSchema.nullish() }).nullish(),
  /** Memory that ran out is multiplied by `factor` (default 1.5), up to `max` times what was configured (default 3). */
  memory: z.strictObject({ factor: z.number().min(1).nullish(), max: z.number().min(1).nullish() }).nullish(),
  /** The first rule that matches replaces what the cause would do. Default: none. */
  rules: z.array(ruleSchema).nullish(),
});

export const restartSchema = z.preprocess(
  (value) => (typeof value === 'string' ? { mode: value } : value),
  settingsSchema,
);
export type RestartOptions = z.input<typeof modeSchema> | z.input<typeof settingsSchema>;

export const timeoutsSchema = z.strictObject({
  /** Waiting to create a pod: for a pool, for quota, or for an earlier driver to go. Default 12h. */
  queue: durationSchema.nullish(),
  /** From the pod's creation until its container runs. Default 15m. */
  start: durationSchema.nullish(),
  /** From the driver's start until its first executor runs. Default 15m. */
  executors: durationSchema.nullish(),
  /** How long one attempt may run. Default 12h, and no limit with `restart: 'always'`. */
  attempt: durationSchema.nullish(),
  /** The whole stage, with its attempts and waits. Default 24h, and no limit with `restart: 'always'`. */
  stage: durationSchema.nullish(),
});
export type TimeoutOptions = z.input<typeof timeoutsSchema>;

export function restartPolicyOf(levels: (RestartOptions | null | undefined)[]): RestartPolicy {
  const kept = levels.slice(levels.lastIndexOf(null) + 1);
  const set = mergeLevels(
    kept.map((level) => (typeof level === 'string' ? { mode: level } : level)) as z.input<typeof settingsSchema>[],
  );
  return {
    mode: set.mode ?? 'on-failure',
    maxFailures: set.maxFailures ?? 3,
    maxPreemptions: set.maxPreemptions ?? 10,
    onDemandAfter: set.onDemandAfter ?? 2,
    backoff: { initial: toMillis(set.backoff?.initial ?? '30s'), max: toMillis(set.backoff?.max ?? '10m') },
    memory: { factor: set.memory?.factor ?? 1.5, max: set.memory?.max ?? 3 },
    rules: set.rules ?? [],
  };
}

export function limitsOf(levels: (TimeoutOptions | null | undefined)[], mode: RestartPolicy['mode']): Limits {
  const set = mergeLevels(levels.slice(levels.lastIndexOf(null) + 1));
  const { attempt, stage } = mode === 'always' ? set : ({ attempt: '12h', stage: '24h', ...set } as const);
  return {
    queue: toMillis(set.queue ?? '12h'),
    start: toMillis(set.start ?? '15m'),
    executors: toMillis(set.executors ?? '15m'),
    ...(attempt && { attempt: toMillis(attempt) }),
    ...(stage && { stage: toMillis(stage) }),
  };
}
