import type { Stage } from '../define.ts';
import { waitSchema } from '../options.ts';
import type { StageKind } from './kind.ts';
import type { WaitOptions } from './shapes.ts';

declare module './builder.ts' {
  interface DagBuilder<Params> {
    /** Waits until a person approves. */
    approval(name: string, options?: Omit<WaitOptions<Params>, 'every'>): Stage<undefined>;
  }
}

export const approval: StageKind = { mode: 'person', schema: waitSchema.omit({ every: true }) };
