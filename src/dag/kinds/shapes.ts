import type { z } from 'zod';
import type { Problem } from '../../problems.ts';
import type { Run, Stage } from '../define.ts';
import {
  type COMPUTED_FIELDS,
  functionSchema,
  type PolicyOptions,
  parallelSchema,
  policySchema,
  schemaSchema,
  stageSchema,
  type waitSchema,
} from '../options.ts';
import { problemsOf } from '../zod-problems.ts';

export type Awaitable<T> = T | Promise<T>;

type Computed<Options, Context> = {
  [K in keyof Options]: K extends (typeof COMPUTED_FIELDS)[number]
    ? Options[K] | ((run: Context) => Options[K])
    : Options[K];
};

type Ordered<Schema, Params> = Omit<z.input<Schema>, 'after' | 'when'> & {
  /** The stages that it waits for. Default none. */
  after?: readonly Stage[];
  /** The stage is skipped when this returns false. */
  when?: (run: Run<Params>) => Awaitable<boolean>;
};

export type WaitOptions<Params> = Ordered<typeof waitSchema, Params>;

export type WorkOptions<Params, Item> = Ordered<typeof stageSchema, Params> &
  PolicyOptions & {
    /** Runs the stage once for each of these distinct JSON values, which is then `run.item`. */
    forEach?: (run: Run<Params>) => Awaitable<readonly Item[]>;
    /** How many items run at once. Default 16. */
    maxParallel?: number;
  };

export const workSchema = stageSchema.extend({
  ...policySchema.shape,
  forEach: functionSchema.optional(),
  maxParallel: parallelSchema.optional(),
});

export type JobOptions<Options, Params, Item, Output> = WorkOptions<Params, Item> &
  Computed<Options, Run<Params, Item>> & {
    /** The shape of the JSON, at most 4 KiB, that the job writes to `/dev/termination-log`. Default: no output. */
    output?: z.ZodType<Output>;
  };

export const jobSchema = workSchema.extend({ output: schemaSchema.optional() });

export type WorkStage<Item, Output> = Stage<[Item] extends [undefined] ? Output : Output[]>;

/** A job's checks take it that its levels fit the schema, which a computed field may not. */
export function ifWellFormed(schema: z.ZodType, levels: unknown[], check: () => Problem[]): Problem[] {
  const malformed = problemsOf(schema, levels.at(-1), '');
  return malformed.length > 0 ? malformed : check();
}
