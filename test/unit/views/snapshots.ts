import type { RunDetail } from '../../../src/client/inspect.ts';
import { KINDS } from '../../../src/dag/define.ts';

const T0 = Date.parse('2027-01-04T02:00:00Z');
export const at = (seconds: number) => T0 + seconds * 1000;

export const attempt = (number: number, from: number, to: number, cause = 'succeeded', verdict = {}) => ({
  number,
  id: `a${number}`,
  startedAt: at(from),
  endedAt: at(to),
  pod: { cluster: 'default', namespace: 'etl', name: 'driver', uid: 'u', appId: `spark-${number}` },
  verdict: { cause, message: `The driver ended: ${cause}.`, ...verdict },
});

/** A stage that ran these attempts, and ended as the last did. */
export function ran(name: string, after: number[], ...attempts: any[]) {
  const last = attempts.at(-1);
  const outcome =
    last.verdict.cause === 'succeeded' ? { status: 'succeeded' } : { status: 'failed', verdict: last.verdict };
  return { name, after, attempts, startedAt: attempts[0].startedAt, endedAt: last.endedAt, ...outcome };
}

/** Each stage holds both its part of the plan (`after`, `kind`) and its state. */
export function runOf(status: RunDetail['status'], stages: any[], dag = 'orders'): RunDetail {
  const run = { dag, date: '2027-01-04', timeZone: 'UTC', params: { region: 'eu' } };
  const endedAt = stages.reduce((last, stage) => Math.max(last, stage.endedAt ?? 0), T0);
  return {
    id: `${dag}-2027-01-04T02:00:00Z`,
    execution: 'e1',
    dag,
    status,
    startedAt: T0,
    ...(status !== 'running' && { endedAt }),
    result: {
      input: {},
      plan: {
        run,
        stages: stages.map(({ name, after = [], kind = 'spark' }) => ({ name, after, kind, mode: KINDS[kind].mode })),
      },
      state: {
        startedAt: T0,
        raised: [],
        stages: stages.map(({ after, kind, ...state }) => ({ attempts: [], ...state })),
      },
    } as any,
  };
}

export const failedRun = () =>
  runOf('failed', [
    ran('extract', [], attempt(1, 0, 95, 'node-lost'), attempt(2, 105, 320)),
    ran('customers', [], attempt(1, 0, 140)),
    ran('join', [0, 1], attempt(1, 321, 610)),
    ran(
      'aggregate',
      [2],
      attempt(1, 611, 700, 'application'),
      attempt(2, 730, 815, 'application', {
        message: 'The driver exited with code 1.',
        logTail: 'Traceback (most recent call last):\nAnalysisException: cannot resolve `amount`\n',
      }),
    ),
    { name: 'publish', after: [3], status: 'upstream-failed' },
  ]);
