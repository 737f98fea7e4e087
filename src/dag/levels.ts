import { mergeLevels } from '../merge.ts';
import { formatProblem, isError, type Problem, SparkdagError } from '../problems.ts';
import {
  type ContainerOptions,
  containerDefaults,
  containerOptionsSchema,
  type SparkOptions,
  sparkOptionsSchema,
} from '../spark/options.ts';
import type { Dag, Run, StageDefinition } from './define.ts';
import { COMPUTED_FIELDS, type Defaults, type PolicyOptions } from './options.ts';
import { joinPath } from './zod-problems.ts';

/** The part of a config that stages inherit. */
export interface Inherited {
  defaults?: Defaults | undefined;
}

const SPARK_FIELDS = new Set(Object.keys(sparkOptionsSchema.shape));
const CONTAINER_FIELDS = new Set(Object.keys(containerOptionsSchema.shape));
const NO_DEFAULTS: Defaults = {};
const sparkDefaults = new WeakMap<Defaults, SparkOptions>();

/** Without a run, fields that are functions of it are left out. */
function pick(options: object, fields: Set<string>, run?: Run<unknown, unknown>): SparkOptions {
  const entries = Object.entries(options).filter(([field]) => fields.has(field));
  return Object.fromEntries(
    entries.map(([field, value]) => [field, typeof value === 'function' ? run && value(run) : value]),
  );
}

function inheritedLevels(config: Inherited, dag: Dag): SparkOptions[] {
  return [config.defaults, dag.options.defaults].map((defaults = NO_DEFAULTS) => {
    if (!sparkDefaults.has(defaults)) sparkDefaults.set(defaults, pick(defaults, SPARK_FIELDS));
    return sparkDefaults.get(defaults) as SparkOptions;
  });
}

/** A Spark stage's job, as the config, the DAG and the stage each set it. */
export const sparkLevels = (
  config: Inherited,
  dag: Dag,
  stage: StageDefinition,
  run?: Run<unknown, unknown>,
): SparkOptions[] => [...inheritedLevels(config, dag), pick(stage.options, SPARK_FIELDS, run)];

export const containerLevels = (
  config: Inherited,
  dag: Dag,
  stage: StageDefinition,
  run?: Run<unknown, unknown>,
): ContainerOptions[] => [
  ...inheritedLevels(config, dag).map(containerDefaults),
  pick(stage.options, CONTAINER_FIELDS, run) as ContainerOptions,
];

/** One policy field at each level. */
export const policyLevels = <Field extends keyof PolicyOptions>(
  config: Inherited,
  dag: Dag,
  stage: StageDefinition,
  field: Field,
): PolicyOptions[Field][] => [
  config.defaults?.[field],
  dag.options.defaults?.[field],
  (stage.options as PolicyOptions)[field],
];

export const clusterOf = (config: Inherited, dag: Dag, stage: StageDefinition): string =>
  policyLevels(config, dag, stage, 'cluster').findLast((name) => name !== undefined) ?? 'default';

export function poolOf(
  config: Inherited,
  dag: Dag,
  stage: StageDefinition,
): { name: string; slots: number; priority: number } | undefined {
  const levels = policyLevels(config, dag, stage, 'pool').map((pool) => ({
    pool: typeof pool === 'string' ? { name: pool } : pool,
  }));
  const { pool } = mergeLevels(levels);
  return pool && { name: pool.name, slots: pool.slots ?? 1, priority: pool.priority ?? 0 };
}

export const hasComputedFields = ({ options }: StageDefinition): boolean =>
  COMPUTED_FIELDS.some((field) => typeof options[field] === 'function');

/** What a stage's functions return is known only once they have been called for a run. */
export function checkComputed(dag: Dag, stage: StageDefinition, findProblems: () => Problem[]): void {
  const errors = hasComputedFields(stage) ? findProblems().filter(isError) : [];
  const at = joinPath(dag.name, stage.name);
  if (errors.length > 0)
    throw new SparkdagError(
      errors.map((error) => formatProblem({ ...error, path: joinPath(at, error.path) })).join('; '),
    );
}
