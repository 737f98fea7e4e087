import type { Run, Stage } from '../define.ts';
import { functionSchema, waitSchema } from '../options.ts';
import type { PollKind } from './kind.ts';
import type { Awaitable, WaitOptions } from './shapes.ts';

type Options<Params> = WaitOptions<Params> & {
  /** One that throws is not met yet: what it asks may only be down. */
  until: (run: Run<Params>) => Awaitable<boolean>;
};

declare module './builder.ts' {
  interface DagBuilder<Params> {
    /** Waits until a function returns true. */
    waitFor(name: string, options: Options<Params>): Stage<undefined>;
  }
}

export const waitFor: PollKind = {
  mode: 'poll',
  schema: waitSchema.extend({ until: functionSchema }),
  look: async ({ options }, { run }) =>
    (await (options as Options<unknown>).until(run)) ? undefined : 'Its condition is not met.',
};
