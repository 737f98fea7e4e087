import type { z } from 'zod';
import { messageOf, placeOf } from '../problems.ts';
import type { ContainerOptions, SparkOptions } from '../spark/options.ts';
import type { DagBuilder } from './kinds/builder.ts';
import * as kinds from './kinds/index.ts';
import type { StageKind } from './kinds/kind.ts';
import type { JobOptions, WaitOptions } from './kinds/shapes.ts';
import type { Defaults, dagSchema } from './options.ts';
import type { Mode } from './plan.ts';

export type KindName = keyof typeof kinds;
export const KINDS: Record<KindName, StageKind> = kinds;

/** What a stage's functions know of the run. */
export interface Run<Params = unknown, Item = undefined> {
  /** The DAG's name. */
  dag: string;
  /** The tick's date in the DAG's zone, as `YYYY-MM-DD`. */
  date: string;
  /** From the tick before to this one, as ISO times in UTC. */
  interval: { start: string; end: string };
  /** The DAG's zone, as an IANA name. */
  timeZone: string;
  /** The run's params, with their defaults filled in. */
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
  /** The method of `DagBuilder` that added it. */
  readonly kind: KindName;
  readonly [outputType]?: Output;
}

/** A DAG's name, schedule, params and limits. */
export type DagOptions<Params = unknown> = Omit<z.input<typeof dagSchema>, 'params' | 'defaults'> & {
  /** A zod object. Params are public: they show in Temporal's history. Default none. */
  params?: z.ZodType<Params>;
  /** For every stage, over the config's defaults. */
  defaults?: Defaults;
};

/** The fields that more than one kind reads, as the user wrote them. */
export type StageOptions = JobOptions<SparkOptions & ContainerOptions, unknown, unknown, unknown> &
  WaitOptions<unknown> & { run?: (run: Run<unknown, unknown>, signal: AbortSignal) => unknown };

export interface StageDefinition extends Stage {
  readonly mode: Mode;
  readonly options: StageOptions;
}

export const kindOf = ({ kind }: Stage): StageKind => KINDS[kind];

/** What `defineDag` returns. List it in the config's `dags`. */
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
  const methods = Object.entries(KINDS).map(([kind, { mode }]) => [
    kind,
    (name: string, stageOptions = {}) => {
      const stage = Object.freeze({ name, kind: kind as KindName, mode, options: stageOptions });
      stages.push(stage);
      return stage;
    },
  ]);
  let buildError: string | undefined;
  try {
    const returned: unknown = build(Object.fromEntries(methods));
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
