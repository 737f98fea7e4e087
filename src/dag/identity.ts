import { z } from 'zod';
import { shortHash } from '../names.ts';
import { formatProblem, SparkdagError } from '../problems.ts';
import type { Dag } from './define.ts';
import { type Json, LIMITS, type RunIdentity } from './plan.ts';
import { type Calendar, dateOf, tickBefore } from './ticks.ts';
import { problemsOf } from './zod-problems.ts';

/** A DAG with no schedule ticks as if it ran daily at midnight. */
export const calendarOf = ({ options: { schedule, timeZone } }: Dag): Calendar => ({
  cron: schedule?.cron ?? '0 0 * * *',
  timeZone: schedule?.timeZone ?? timeZone ?? 'UTC',
});

/** The params over the schedule's and their defaults. Unknown ones are refused, since a typo would otherwise run with the default. */
export function parseParams(dag: Dag, overrides?: object): Json {
  const given = { ...dag.options.schedule?.params, ...overrides };
  const declared = dag.options.params ?? z.object({});
  const schema = declared instanceof z.ZodObject && !declared.def.catchall ? declared.strict() : declared;
  const problems = problemsOf(schema, given, 'params');
  if (problems.length > 0)
    throw new SparkdagError(`Bad params for "${dag.name}". ${problems.map(formatProblem).join(' ')}`);
  const json = JSON.stringify(schema.parse(given));
  if (Buffer.byteLength(json) > LIMITS.paramsBytes) {
    throw new SparkdagError(
      `The params of "${dag.name}" pass ${LIMITS.paramsBytes} bytes. Put large values in a file, and pass its path.`,
    );
  }
  return JSON.parse(json);
}

/** `tick` is in epoch milliseconds, and `params` come from `parseParams`. */
export function identify(installation: string, dag: Dag, tick: number, params: Json): RunIdentity {
  const calendar = calendarOf(dag);
  const end = isoTime(tick);
  return {
    dag: dag.name,
    key: shortHash([installation, dag.name, end, params], 20),
    date: dateOf(calendar, tick),
    tick: end,
    interval: { start: isoTime(tickBefore(calendar, tick)), end },
    timeZone: calendar.timeZone,
    params,
  };
}

const isoTime = (millis: number): string => new Date(millis).toISOString().replace('.000', '');

/** Temporal appends `-<tick>` to this for a scheduled run. Other installations in the namespace get other ids. */
export const runIdPrefix = (installation: string, dag: string): string =>
  installation === 'sparkdag' ? dag : `${installation}.${dag}`;

/** The id that the schedule would give the run, and a hash of its params when they are not the schedule's. */
export function runId(installation: string, dag: Dag, run: RunIdentity): string {
  const scheduled = dag.options.params?.safeParse(dag.options.schedule?.params ?? {}) ?? { data: {} };
  const suffix = shortHash(scheduled.data) === shortHash(run.params) ? '' : `-${shortHash(run.params, 8)}`;
  return `${runIdPrefix(installation, dag.name)}-${run.tick}${suffix}`;
}
