import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, test } from 'vitest';
import { corePath } from '../../src/kubernetes/api.ts';
import { createProject, PROJECT_LABEL, type Project } from '../support/bed.ts';
import { startCli } from '../support/cli.ts';
import { loseNode } from '../support/nodes.ts';

let project: Project;
const file = (name: string) => join(project.dir, name);

beforeAll(async () => {
  project = await createProject('export default defineConfig(base);');
  await project.writeConfig(`
    const live = defineDag({ name: 'live' }, (dag) => {
      dag.spark('job', {
        env: { LAKE: secret('lake', 'key') },
        args: ['log=one', 'log-env=LAKE', 'wait-for=${file('go')}', 'log=three'],
      });
    });
    const lost = defineDag({ name: 'lost' }, (dag) => {
      dag.spark('job', {
        restart: 'never',
        driver: {
          nodeSelector: { '${PROJECT_LABEL}': base.name },
          tolerations: [{ key: '${PROJECT_LABEL}', operator: 'Exists' }],
        },
        args: ['log=last words', 'sleep=600s'],
      });
    });
    const twice = defineDag({ name: 'twice' }, (dag) => {
      dag.spark('job', { args: ['log=both', 'fail-first=1:${file('count')}', 'log=second only'] });
    });
    export default defineConfig({ ...base, dags: [live, lost, twice] });`);
  const lake = { metadata: { name: 'lake' }, stringData: { key: 'planted-value' } };
  await project.kube.create(corePath(project.namespace, 'secrets'), lake);
  await project.startWorker();
});
afterAll(() => project.close());

const logs = async (...args: string[]) => (await project.cli(['logs', ...args])).stdout;
const podsOf = async (dag: string) => (await project.pods()).filter(({ metadata }) => metadata!.name!.startsWith(dag));

test.concurrent('a log is followed live, and reads the same once its pod is gone', async ({ expect }) => {
  await project.cli(['run', 'live']);
  // A DAG's name finds its run through Temporal's list, which lags the start.
  const query = `TaskQueue = '${project.name}' AND WorkflowType = 'live'`;
  await expect.poll(async () => (await project.temporal.workflow.count(query)).count).toBe(1);
  const follower = await startCli(['logs', 'live', '-f'], project.dir, project.env, '***');
  await writeFile(file('go'), '');
  await expect.poll(follower.output).toMatch(/one\n.*\*\*\*\nthree\n$/);
  await expect.poll(() => podsOf('live')).toEqual([]);
  expect(await logs('live')).toMatch(/^one\n.*\*\*\*\nthree\n$/);
  expect(JSON.parse(await logs('live', 'job', '--tail', '1', '--json'))).toMatchObject({ text: 'three' });
  await follower.stop();
});

test.concurrent('what was read before a node vanished is kept', async ({ expect }) => {
  const node = await project.addNode();
  await project.cli(['run', 'lost']);
  const archived = async () => (await readdir(file('.sparkdag/logs')).catch(() => [])).join();
  await expect.poll(() => podsOf('lost')).toHaveLength(1);
  await expect.poll(archived).toContain((await podsOf('lost'))[0]!.metadata!.labels!['spark-app-selector']);
  await loseNode(project.kube, node);
  expect(await logs('lost')).toBe('last words\n');
});

test.concurrent('each attempt has its own log', async ({ expect }) => {
  expect((await project.cli(['run', 'twice', '--wait'])).code).toBe(0);
  expect(await logs('twice', '--attempt', '1')).toMatch(/^both\n(?!.*second)/s);
  expect(await logs('twice')).toBe('both\nsecond only\n');
  const missing = await project.cli(['logs', 'twice', '--attempt', '3']);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('one of: 1, 2.') });
});
