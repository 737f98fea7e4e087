import { afterAll, beforeAll, expect, it } from 'vitest';
import { createProject, type Project } from '../support/bed.ts';
import { SCRIPT_PRELUDE, startDag } from '../support/runs.ts';

const SIZE = 5000;
const BROKEN = [7, 2500, SIZE - 1];

const CONFIG = `${SCRIPT_PRELUDE}
const jobAt = (index) => script(...(${JSON.stringify(BROKEN)}.includes(index) ? ['exit-unless=@fixed'] : []));
const defaults = { restart: { maxFailures: 1 } };
const dags = [
  defineDag({ name: 'stages', defaults }, (dag) => {
    const stages = [];
    // Lanes of ten stages, each after the one before.
    for (let index = 0; index < ${SIZE}; index++) {
      stages.push(dag.spark('stage-' + index, { after: index % 10 ? [stages[index - 1]] : [], ...jobAt(index) }));
    }
  }),
  defineDag({ name: 'items', defaults }, (dag) => {
    dag.spark('each', { forEach: () => Array.from({ length: ${SIZE} }, (_, index) => index), maxParallel: 500, args: (run) => jobAt(run.item).args(run) });
  }),
];
export default defineConfig({ ...base, timing: {}, dags });
`;

let project: Project;
beforeAll(async () => {
  project = await createProject(CONFIG);
  await project.startWorker();
});
afterAll(() => project.close());

it.each(['stages', 'items'])(`runs ${SIZE} %s within Temporal's limits, and retries only what failed`, async (dag) => {
  const run = await startDag(project, dag);
  expect((await run.end()).status).toBe('FAILED');

  const retry = await project.cli(['retry', run.id]);
  expect(retry.code, retry.stderr).toBe(0);
  expect((await run.end()).status).toBe('FAILED');

  run.touch('fixed');
  await run.reset();
  expect((await run.end()).status).toBe('COMPLETED');
  const ends = run.ledger().filter(({ event }) => event === 'end');
  expect(ends).toHaveLength(SIZE + 2 * BROKEN.length);
  expect(new Set(ends.filter(({ completed }) => completed).map(({ pod }) => pod)).size).toBe(SIZE);

  const sizes: [events: number, bytes: number][] = [];
  for await (const { runId } of project.temporal.workflow.list({ query: `WorkflowId = '${run.id}'` })) {
    const { historyLength, historySize } = await project.temporal.workflow.getHandle(run.id, runId).describe();
    sizes.push([historyLength, historySize!]);
  }
  expect(sizes.length).toBeGreaterThan(3);
  expect(Math.max(...sizes.map(([events]) => events))).toBeLessThan(51_200 / 2);
  expect(Math.max(...sizes.map(([, bytes]) => bytes))).toBeLessThan(25 * 2 ** 20);
});
