import type { Dag } from '../dag/define.ts';
import { calendarOf, identify, parseParams } from '../dag/identity.ts';
import { problemsInComputed } from '../dag/kinds/spark.ts';
import { hasComputedFields, sparkLevels } from '../dag/levels.ts';
import { runContext } from '../dag/render.ts';
import { latestTick } from '../dag/ticks.ts';
import { joinPath } from '../dag/zod-problems.ts';
import { formatProblem, type Problem } from '../problems.ts';
import type { Project } from './project.ts';

/** For a text param with no default. What is wrong with a setting that holds it says nothing about a real run. */
const ANY_TEXT = 'any-param';

function attempt<Result>(compute: () => Result): Result | undefined {
  try {
    return compute();
  } catch {
    return undefined;
  }
}

function sampleParams(dag: Dag) {
  const issues = dag.options.params?.safeParse(dag.options.schedule?.params ?? {}).error?.issues ?? [];
  const standIns = issues.map((issue) => [
    issue.path[0],
    ('expected' in issue && issue.expected === 'boolean') || ANY_TEXT,
  ]);
  return parseParams(dag, Object.fromEntries(standIns));
}

/**
 * What is wrong in the fields that a valid DAG's Spark stages compute, for its latest tick. A function that needs more
 * than that, such as an item or an earlier stage's output, is not judged.
 */
export function problemsInSampleRun(project: Project, dag: Dag, now: number): Problem[] {
  const stages = dag.stages.filter(
    (stage) => stage.kind === 'spark' && hasComputedFields(stage) && !stage.options.forEach,
  );
  if (stages.length === 0) return [];
  const run = attempt(() =>
    runContext(identify(project.name, dag, latestTick(calendarOf(dag), now), sampleParams(dag))),
  );
  const known = new Set(project.problemsOf(dag).map(formatProblem));
  return stages.flatMap((stage) => {
    const levels = run && attempt(() => sparkLevels(project.config, dag, stage, run));
    if (!levels) return [];
    const guessed = Object.entries(levels.at(-1)?.conf ?? {}).filter((entry) => entry.join().includes(ANY_TEXT));
    return problemsInComputed(levels, project)
      .filter(({ path, message }) => !message.includes(ANY_TEXT) && !guessed.some(([key]) => path === `conf.${key}`))
      .map((problem) => ({ ...problem, path: joinPath(joinPath(dag.name, stage.name), problem.path) }))
      .filter((problem) => !known.has(formatProblem(problem)));
  });
}
