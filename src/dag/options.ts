import { z } from 'zod';
import { durationSchema, type RestartOptions, restartSchema, timeoutsSchema } from '../restart/options.ts';
import { type SparkOptions, sparkOptionsSchema } from '../spark/options.ts';
import { ALERT_EVENTS } from './events.ts';
import { LIMITS } from './plan.ts';
import { scheduleSchema } from './ticks.ts';

/** These fields of a job may also be functions of the run. */
export const COMPUTED_FIELDS = ['args', 'conf', 'env'] as const;

export const functionSchema = z.custom<(...args: never[]) => unknown>(
  (value) => typeof value === 'function',
  'expected a function',
);

export const nameSchema = z
  .string()
  .min(1)
  .max(120)
  .regex(/^[^\p{Cc}[\]]*$/u, 'a name cannot hold square brackets or control characters')
  .refine((name) => name.trim() === name, 'a name cannot start or end with a space');

export const alertPolicySchema = z.strictObject({
  /** Replaces the severity of failures and missed deadlines. Default `critical`. */
  severity: z.enum(['critical', 'warning', 'info']).nullish(),
  /** Events that raise no alert here. */
  mute: z.array(z.enum(ALERT_EVENTS)).nullish(),
});

/** What the config and a DAG can set for all their stages, beside a job's own fields. */
export const policySchema = z.strictObject({
  /** One of the config's `clusters`. Default `default`. */
  cluster: z.string().nullish(),
  restart: restartSchema.nullish(),
  timeouts: timeoutsSchema.nullish(),
  /** One of the config's `pools`. The stage takes `slots` of it (default 1); a higher `priority` goes first (default 0). */
  pool: z
    .union([
      z.string(),
      z.strictObject({ name: z.string(), slots: z.int().min(1).optional(), priority: z.int().optional() }),
    ])
    .nullish(),
  alerts: alertPolicySchema.nullish(),
});
export type PolicyOptions = Omit<z.input<typeof policySchema>, 'restart'> & {
  /** `'never'`, `'always'`, or budgets and rules. Default: 3 failures and 10 preemptions. */
  restart?: RestartOptions | null | undefined;
};

export const defaultsSchema = z.strictObject({ ...sparkOptionsSchema.shape, ...policySchema.shape });
/** What every stage inherits: the fields of a Spark job, and its policies. Objects merge, arrays replace, `null` unsets. */
export type Defaults = SparkOptions & PolicyOptions;

/** What every kind of stage takes. */
export const stageSchema = z.strictObject({
  after: z.array(z.unknown()).optional(),
  /** What the stages in `after` must have done. Default `allSucceeded`. */
  trigger: z.enum(['allSucceeded', 'allDone', 'anyFailed', 'noneFailed']).optional(),
  when: functionSchema.optional(),
  /** Skip it in a run for a past tick, such as a backfill's. Default false. */
  latestOnly: z.boolean().optional(),
  /** Alert if it has not succeeded by this `HH:MM` in the DAG's zone, the first after the tick. */
  readyBy: z
    .string()
    .regex(/^([01]\d|2[0-3]):[0-5]\d$/, "write a time of day, such as '07:00'")
    .optional(),
  alerts: policySchema.shape.alerts,
});

export const parallelSchema = z.int().min(1).max(LIMITS.parallel);

export const waitSchema = stageSchema.extend({
  /** How often to look. Default 1m. */
  every: durationSchema.optional(),
  /** The stage fails after this long. Default 24h. */
  timeout: durationSchema.optional(),
});

const isSchema = (value: unknown): value is z.ZodType =>
  typeof (value as z.ZodType | undefined)?.safeParse === 'function';
export const schemaSchema = z.custom<z.ZodType>(isSchema, 'expected a zod schema');

export const dagSchema = z.strictObject({
  /** The workflow type in the Temporal UI. */
  name: nameSchema.refine((name) => !name.startsWith('sparkdag.'), 'names that start with "sparkdag." are reserved'),
  /** Default: none; the DAG runs when someone starts it. */
  schedule: scheduleSchema.optional(),
  /** The zone of `run.date` in a DAG with no schedule. Default UTC. */
  timeZone: scheduleSchema.shape.timeZone,
  params: schemaSchema.optional(),
  /** For routing alerts, and for `--tag`. */
  tags: z.array(z.string().min(1).max(63)).max(20).optional(),
  /** How many of its runs may be active at once. Default 1. */
  maxActiveRuns: z.int().min(1).max(100).optional(),
  /** How many stages of one run may be active at once. Default and limit 1,000. */
  maxParallel: parallelSchema.optional(),
  defaults: defaultsSchema.optional(),
});
