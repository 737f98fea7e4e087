import type { Dag, Stage } from '../define.ts';
import { runId } from '../identity.ts';
import { waitSchema } from '../options.ts';
import type { PollKind } from './kind.ts';
import type { WaitOptions } from './shapes.ts';

declare module './builder.ts' {
  interface DagBuilder<Params> {
    /** Waits until this DAG has succeeded for the tick before, unless no earlier run is known. */
    waitForPreviousRun(name: string, options?: WaitOptions<Params>): Stage<undefined>;
  }
}

export const waitForPreviousRun: PollKind = {
  mode: 'poll',
  schema: waitSchema,

  async look(_, { identity, project, dagNamed, runsOf, confirm }) {
    const { dag, params, tick, interval } = identity;
    let hasEarlierRuns = false;
    for await (const other of runsOf(dag)) {
      if (JSON.stringify(other.params) !== JSON.stringify(params) || other.tick >= tick) continue;
      hasEarlierRuns = true;
      if (other.tick !== interval.start) continue;
      return other.status === 'succeeded'
        ? confirm(dag, [other.id])
        : `Waiting for the run of ${other.date}, which is ${other.status}.`;
    }
    if (hasEarlierRuns)
      return `Waiting for the tick ${interval.start}, which has no run. Backfill it, or mark it succeeded.`;
    return confirm(dag, [runId(project, dagNamed(dag) as Dag, { ...identity, tick: interval.start })]);
  },
};
