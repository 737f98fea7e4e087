import { z } from 'zod';
import { isError, type Problem } from '../problems.ts';
import { checkContainerJob, checkSparkJob } from '../spark/check.ts';
import { containerOptionsSchema, sparkOptionsSchema } from '../spark/options.ts';
import { COMPUTED_FIELDS, type Dag, type StageDefinition } from './define.ts';
import { clusterOf, containerLevels, type Inherited, poolOf, sparkLevels } from './levels.ts';
import {
  dagSchema,
  functionSchema,
  nameSchema,
  parallelSchema,
  policySchema,
  schemaSchema,
  stageSchema,
  waitSchema,
} from './options.ts';
import { isWait, LIMITS, runsPod, type StageKind } from './plan.ts';
import { joinPath, problemsOf, suggestion } from './zod-problems.ts';

/** What a DAG is checked against. */
export interface Surroundings extends Inherited {
  dags: readonly Dag[];
  clusters?: Record<string, unknown> | undefined;
  pools?: Record<string, number> | undefined;
  readFile(path: string): Uint8Array;
}

const workSchema = stageSchema.extend({
  ...policySchema.shape,
  forEach: functionSchema.optional(),
  maxParallel: parallelSchema.optional(),
});
const jobSchema = workSchema.extend({ output: schemaSchema.optional() });

const STAGE_SCHEMAS: Record<StageKind, z.ZodType> = {
  spark: jobSchema.extend(sparkOptionsSchema.shape),
  container: jobSchema.extend(containerOptionsSchema.shape),
  task: workSchema.omit({ cluster: true }).extend({ run: functionSchema }),
  condition: waitSchema.extend({ until: functionSchema }),
  dag: waitSchema.extend({
    dag: z.custom(
      (dag) => typeof dag === 'string' || Array.isArray((dag as Dag)?.stages),
      'expected a DAG or its name',
    ),
  }),
  previous: waitSchema,
  approval: waitSchema.omit({ every: true }),
};

const error = (path: string, message: string): Problem => ({ path, message, severity: 'error' });

export const awaitedDag = ({ options: { dag } }: StageDefinition): string | undefined =>
  typeof dag === 'string' ? dag : dag?.name;

/** Every mistake in a DAG, each with its path. */
export function checkDag(dag: Dag, surroundings: Surroundings): Problem[] {
  const path = dag.name ? String(dag.name) : `dags[${surroundings.dags.indexOf(dag)}]`;
  if (dag.stages.length > LIMITS.stages) {
    return [
      error(
        path,
        `it has ${dag.stages.length} stages, and the limit is ${LIMITS.stages}. Split it, and join the parts with waitForDag.`,
      ),
    ];
  }
  const own = problemsOf(dagSchema, dag.options, path);
  const canMerge = !own.some((problem) => problem.path === path || problem.path.startsWith(`${path}.defaults`));
  const problems = [...own, ...(own.length === 0 ? checkSchedule(dag, path) : [])];
  if (dag.buildError) problems.push(error(path, `its function failed: ${dag.buildError}`));
  else if (dag.stages.length === 0)
    problems.push(error(path, 'it has no stages. Add one, such as dag.spark(name, options).'));
  if (surroundings.dags.includes(dag) && surroundings.dags.filter(({ name }) => name === dag.name).length > 1) {
    problems.push(error(`${path}.name`, 'two DAGs have this name. Rename one.'));
  }

  const earlier = new Set<unknown>();
  const names = new Set<string>();
  for (const stage of dag.stages) {
    const at = joinPath(path, String(stage.name));
    const shape = problemsOf(STAGE_SCHEMAS[stage.kind], withoutComputedFields(stage), at);
    problems.push(...problemsOf(nameSchema, stage.name, at), ...shape);
    if (names.has(stage.name)) problems.push(error(at, 'two stages have this name. Rename one.'));
    problems.push(...checkOrder(stage, earlier, at));
    if (canMerge && !shape.some(isError)) {
      const found = [...checkReferences(dag, stage, surroundings), ...checkJob(dag, stage, surroundings)];
      problems.push(...found.map((problem) => ({ ...problem, path: joinPath(at, problem.path) })));
    }
    earlier.add(stage);
    names.add(stage.name);
  }
  return problems;
}

function withoutComputedFields(stage: StageDefinition): unknown {
  if (!runsPod(stage) || typeof stage.options !== 'object' || !stage.options) return stage.options;
  const computed = COMPUTED_FIELDS.filter((field) => typeof stage.options[field] === 'function');
  return { ...stage.options, ...Object.fromEntries(computed.map((field) => [field, undefined])) };
}

function checkSchedule({ options: { schedule, timeZone, params } }: Dag, path: string): Problem[] {
  if (!schedule) return [];
  const problems = problemsOf(params ?? z.strictObject({}), schedule.params ?? {}, `${path}.schedule.params`).map(
    (problem) => ({
      ...problem,
      message: `${problem.message}. A scheduled run gets schedule.params and each param's default.`,
    }),
  );
  if (timeZone && schedule.timeZone && timeZone !== schedule.timeZone) {
    problems.push(error(`${path}.timeZone`, 'it differs from schedule.timeZone. Keep one of them.'));
  }
  return problems;
}

function checkOrder({ options }: StageDefinition, earlier: Set<unknown>, path: string): Problem[] {
  const after: unknown[] = Array.isArray(options?.after) ? options.after : [];
  if (options?.trigger === 'anyFailed' && after.length === 0)
    return [error(`${path}.trigger`, "'anyFailed' needs stages in `after`, or it never runs.")];
  return after.flatMap((dependency, index) => {
    if (earlier.has(dependency)) return [];
    const { name, kind } = (dependency ?? {}) as Partial<StageDefinition>;
    const message = kind
      ? `"${name}" is a stage of another DAG. Wait for that DAG with dag.waitForDag.`
      : `expected what dag.spark() or the like returned, and got ${JSON.stringify(dependency)}.`;
    return [error(joinPath(path, 'after', index), message)];
  });
}

function checkReferences(dag: Dag, stage: StageDefinition, surroundings: Surroundings): Problem[] {
  const missing = (field: string, name: string, known: string[]) =>
    known.includes(name)
      ? []
      : [
          error(
            field,
            `the config has no ${field} "${name}".${suggestion(name, known) || ` Add it to \`${field}s\`.`}`,
          ),
        ];
  const awaited = awaitedDag(stage);
  if (awaited === dag.name) return [error('dag', 'a DAG cannot wait for itself. Use waitForPreviousRun.')];
  if (awaited)
    return missing(
      'dag',
      awaited,
      surroundings.dags.map(({ name }) => String(name)),
    );
  if (isWait(stage)) return [];

  const { pools = {}, clusters = {} } = surroundings;
  const problems = missing('cluster', clusterOf(surroundings, dag, stage), ['default', ...Object.keys(clusters)]);
  const pool = poolOf(surroundings, dag, stage);
  if (pool) problems.push(...missing('pool', pool.name, Object.keys(pools)));
  if (pool && pool.slots > (pools[pool.name] ?? Number.POSITIVE_INFINITY)) {
    problems.push(error('pool.slots', `the pool has only ${pools[pool.name]} slots, so the stage could never start.`));
  }
  return problems;
}

function checkJob(dag: Dag, stage: StageDefinition, surroundings: Surroundings): Problem[] {
  if (stage.kind === 'spark') return checkSparkJob(sparkLevels(surroundings, dag, stage), surroundings);
  return stage.kind === 'container' ? checkContainerJob(containerLevels(surroundings, dag, stage), surroundings) : [];
}
