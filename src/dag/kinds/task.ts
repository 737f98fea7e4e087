import type { Run } from '../define.ts';
import { functionSchema } from '../options.ts';
import type { StageKind } from './kind.ts';
import { type Awaitable, type WorkOptions, type WorkStage, workSchema } from './shapes.ts';

declare module './builder.ts' {
  interface DagBuilder<Params> {
    /** A function that runs in the worker. What it returns, as JSON of at most 256 KiB, is the stage's output. */
    task<Output, Item = undefined>(
      name: string,
      options: Omit<WorkOptions<Params, Item>, 'cluster'> & {
        /** `signal` aborts when the stage is cancelled or runs out of time. */
        run: (run: Run<Params, Item>, signal: AbortSignal) => Awaitable<Output>;
      },
    ): WorkStage<Item, Output>;
  }
}

export const task: StageKind = {
  mode: 'function',
  schema: workSchema.omit({ cluster: true }).extend({ run: functionSchema }),
};
