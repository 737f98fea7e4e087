import { z } from 'zod';
import { isError, type Problem } from '../problems.ts';
import { type Dag, kindOf, type StageDefinition } from './define.ts';
import type { Surroundings } from './kinds/kind.ts';
import { clusterOf, poolOf } from './levels.ts';
import { COMPUTED_FIELDS, dagSchema, nameSchema } from './options.ts';
import { isWait, LIMITS, runsPod } from './plan.ts';
import { errorAt, joinPath, problemsOf, unknownName } from './zod-problems.ts';

/** Every mistake in a DAG, each with its path. */
export function checkDag(dag: Dag, surroundings: Surroundings): Problem[] {
  const path = dag.name ? String(dag.name) : `dags[${surroundings.dags.indexOf(dag)}]`;
  if (dag.stages.length > LIMITS.stages) {
    return [
      errorAt(
        path,
        `it has ${dag.stages.length} stages, and the limit is ${LIMITS.stages}. Split it, and join the parts with waitForDag.`,
      ),
    ];
  }
  const own = problemsOf(dagSchema, dag.options, path);
  const canMerge = !own.some((problem) => problem.path === path || problem.path.startsWith(`${path}.defaults`));
  const problems = [...own, ...(own.length === 0 ? checkSchedule(dag, path) : [])];
  if (dag.buildError) problems.push(errorAt(path, `its function failed: ${dag.buildError}`));
  else if (dag.stages.length === 0)
    problems.push(errorAt(path, 'it has no stages. Add one, such as dag.spark(name, options).'));
  if (surroundings.dags.includes(dag) && surroundings.dags.filter(({ name }) => name === dag.name).length > 1) {
    problems.push(errorAt(`${path}.name`, 'two DAGs have this name. Rename one.'));
  }

  const earlier = new Set<unknown>();
  const names = new Set<string>();
  for (const stage of dag.stages) {
    const at = joinPath(path, String(stage.name));
    const { schema, check } = kindOf(stage);
    const shape = problemsOf(schema, withoutComputedFields(stage), at);
    problems.push(...problemsOf(nameSchema, stage.name, at), ...shape);
    if (names.has(stage.name)) problems.push(errorAt(at, 'two stages have this name. Rename one.'));
    problems.push(...checkOrder(stage, earlier, at));
    if (canMerge && !shape.some(isError)) {
      const found = [...checkReferences(dag, stage, surroundings), ...(check?.(surroundings, dag, stage) ?? [])];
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
    problems.push(errorAt(`${path}.timeZone`, 'it differs from schedule.timeZone. Keep one of them.'));
  }
  return problems;
}

function checkOrder({ options }: StageDefinition, earlier: Set<unknown>, path: string): Problem[] {
  const after: unknown[] = Array.isArray(options?.after) ? options.after : [];
  if (options?.trigger === 'anyFailed' && after.length === 0)
    return [errorAt(`${path}.trigger`, "'anyFailed' needs stages in `after`, or it never runs.")];
  return after.flatMap((dependency, index) => {
    if (earlier.has(dependency)) return [];
    const { name, kind } = (dependency ?? {}) as Partial<StageDefinition>;
    const message = kind
      ? `"${name}" is a stage of another DAG. Wait for that DAG with dag.waitForDag.`
      : `expected what dag.spark() or the like returned, and got ${JSON.stringify(dependency)}.`;
    return [errorAt(joinPath(path, 'after', index), message)];
  });
}

function checkReferences(dag: Dag, stage: StageDefinition, surroundings: Surroundings): Problem[] {
  if (isWait(stage)) return [];

  const { pools = {}, clusters = {} } = surroundings;
  const problems = unknownName('cluster', clusterOf(surroundings, dag, stage), ['default', ...Object.keys(clusters)]);
  const pool = poolOf(surroundings, dag, stage);
  if (pool) problems.push(...unknownName('pool', pool.name, Object.keys(pools)));
  if (pool && pool.slots > (pools[pool.name] ?? Number.POSITIVE_INFINITY)) {
    problems.push(
      errorAt('pool.slots', `the pool has only ${pools[pool.name]} slots, so the stage could never start.`),
    );
  }
  return problems;
}
