import type { z } from 'zod';
import { messageOf, placeOf } from '../problems.ts';
import type { ContainerOptions, SparkOptions } from '../spark/options.ts';
import type { Defaults, dagSchema, PolicyOptions, stageSchema, waitSchema } from './options.ts';
import type { StageKind } from './plan.ts';

/** What a stage's functions know of the run. */
export interface Run<Params = unknown, Item = undefined> {
  dag: string;
  /** The tick's date in the DAG's zone, as `YYYY-MM-DD`. */
  date: string;
  /** From the tick before to this one, as ISO times in UTC. */
  interval: { start: string; end: string };
  timeZone: string;
  params: Params;
  /** This item, in a stage with `forEach`. */
  item: Item;
  /** The output of a stage that this one comes after, directly or not. */
  output<Output>(stage: Stage<Output>): Output;
}

declare const outputType: unique symbol;

/** A handle on a stage, for `after` and `run.output`. */
export interface Stage<Output = unknown> {
  readonly name: string;
  readonly kind: StageKind;
  readonly [outputType]?: Output;
}

type Awaitable<T> = T | Promise<T>;

/** These fields may also be functions of the run. */
export const COMPUTED_FIELDS = ['args', 'conf', 'env'] as const;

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

type WorkOptions<Params, Item> = Ordered<typeof stageSchema, Params> &
  PolicyOptions & {
    /** Runs the stage once for each of these distinct JSON values, which is then `run.item`. */
    forEach?: (run: Run<Params>) => Awaitable<readonly Item[]>;
    /** How many items run at once. Default 16. */
    maxParallel?: number;
  };

type JobOptions<Options, Params, Item, Output> = WorkOptions<Params, Item> &
  Computed<Options, Run<Params, Item>> & {
    /** The shape of the JSON, at most 4 KiB, that the job writes to `/dev/termination-log`. Default: no output. */
    output?: z.ZodType<Output>;
  };

type WaitOptions<Params> = Ordered<typeof waitSchema, Params>;

type WorkStage<Item, Output> = Stage<[Item] extends [undefined] ? Output : Output[]>;

/** Adds stages to a DAG. */
export interface DagBuilder<Params> {
  /** A Spark job. */
  spark<Item = undefined, Output = undefined>(
    name: string,
    options: JobOptions<SparkOptions, Params, Item, Output>,
  ): WorkStage<Item, Output>;
  /** Any other container, with the same pod handling and policies. */
  container<Item = undefined, Output = undefined>(
    name: string,
    options: JobOptions<ContainerOptions, Params, Item, Output>,
  ): WorkStage<Item, Output>;
  /** A function that runs in the worker. What it returns, as JSON of at most 256 KiB, is the stage's output. */
  task<Output, Item = undefined>(
    name: string,
    options: Omit<WorkOptions<Params, Item>, 'cluster'> & {
      run: (run: Run<Params, Item>, signal: AbortSignal) => Awaitable<Output>;
    },
  ): WorkStage<Item, Output>;
  /** Waits until a function returns true. */
  waitFor(
    name: string,
    options: WaitOptions<Params> & { until: (run: Run<Params>) => Awaitable<boolean> },
  ): Stage<undefined>;
  /** Waits until another DAG has succeeded for the same date. */
  waitForDag(name: string, options: WaitOptions<Params> & { dag: Dag | string }): Stage<undefined>;
  /** Waits until this DAG has succeeded for the tick before, unless no earlier run is known. */
  waitForPreviousRun(name: string, options?: WaitOptions<Params>): Stage<undefined>;
  /** Waits until a person approves. */
  approval(name: string, options?: Omit<WaitOptions<Params>, 'every'>): Stage<undefined>;
}

export type DagOptions<Params = unknown> = Omit<z.input<typeof dagSchema>, 'params' | 'defaults'> & {
  /** A zod object. Params are public: they show in Temporal's history. Default none. */
  params?: z.ZodType<Params>;
  /** For every stage, over the config's defaults. */
  defaults?: Defaults;
};

/** Every field that a stage of any kind may have, as the user wrote it. */
export type StageOptions = JobOptions<SparkOptions & ContainerOptions, unknown, unknown, unknown> &
  WaitOptions<unknown> & {
    run?: (run: Run<unknown, unknown>, signal: AbortSignal) => unknown;
    until?: (run: Run) => unknown;
    dag?: Dag | string;
  };

export interface StageDefinition extends Stage {
  readonly options: StageOptions;
}

export interface Dag {
  readonly name: string;
  readonly options: DagOptions;
  readonly stages: readonly StageDefinition[];
  /** What the function that adds the stages threw. */
  readonly buildError?: string;
}

/** Defines a DAG. Nothing is checked here: loading the config reports all the mistakes of all its DAGs at once. */
export function defineDag<Params = Record<string, never>>(
  options: DagOptions<Params>,
  build: (dag: DagBuilder<Params>) => void,
): Dag {
  const stages: StageDefinition[] = [];
  const adding =
    (kind: StageKind) =>
    (name: string, stageOptions = {}) => {
      const stage = Object.freeze({ name, kind, options: stageOptions });
      stages.push(stage);
      return stage as never;
    };
  let buildError: string | undefined;
  try {
    const returned: unknown = build({
      spark: adding('spark'),
      container: adding('container'),
      task: adding('task'),
      waitFor: adding('condition'),
      waitForDag: adding('dag'),
      waitForPreviousRun: adding('previous'),
      approval: adding('approval'),
    });
    if (returned instanceof Promise) {
      returned.catch(() => {});
      buildError = 'it is async. Await what it needs before calling defineDag';
    }
  } catch (error) {
    const place = placeOf(error);
    buildError = `${messageOf(error)}${place ? `, at ${place}` : ''}`;
  }
  return Object.freeze({
    name: options?.name,
    options,
    stages: Object.freeze([...stages]),
    ...(buildError && { buildError }),
  });
}
