import { rm } from 'node:fs/promises';
import { expect, it, onTestFinished } from 'vitest';
import { isolatedEnv, runCli } from '../support/cli.ts';
import { createFolder, writeConfig } from '../support/folder.ts';

async function checkerOf(body: string) {
  const dir = await createFolder();
  onTestFinished(() => rm(dir, { recursive: true }));
  await writeConfig(dir, 'checked', body);
  return (...args: string[]) => runCli(['check', ...args], dir, isolatedEnv());
}

it('shows the next ticks and their intervals, with no server and no secret', async () => {
  const check = await checkerOf(`
    const schedule = { cron: '30 2 * * *', timeZone: 'Europe/Berlin', startDate: '2090-03-26' };
    const orders = defineDag({ name: 'orders', schedule }, (dag) => dag.spark('load', {}));
    export default defineConfig({ ...base, dags: [orders], alerts: [slack({ url: env('UNSET_URL') })] });`);
  const { code, stdout } = await check();
  expect(stdout).toContain('2090-03-26 runs at 2090-03-26T03:00+02:00, from 2090-03-25T02:30+01:00');
  expect(stdout).toContain('1 DAG: 0 errors');
  expect(code).toBe(0);
});

it('lists the mistakes of every DAG and job with their paths', async () => {
  const check = await checkerOf(`
    const a = defineDag({ name: 'a', schedule: { cron: '@daily' } }, (dag) => dag.spark('load', {}));
    const b = defineDag({ name: 'b' }, (dag) => dag.spark('load', { executor: { memroy: '1g' } }));
    export default defineConfig({ ...base, dags: [a, b], jobs: { c: { restart: 'sometimes' } } });`);
  const [text, json] = await Promise.all([check(), check('--json')]);
  expect([text.code, json.code]).toEqual([1, 1]);
  expect(text.stdout).toContain('error b.load.executor.memroy: unknown field. Did you mean "memory"?');
  const errors = JSON.parse(json.stdout).problems.filter(({ severity }) => severity === 'error');
  expect(errors.map(({ path }) => path)).toEqual([
    'a.schedule.cron',
    'b.load.executor.memroy',
    expect.stringMatching(/^jobs\.c\.restart/),
  ]);
});

it('still prints JSON when the config does not load', async () => {
  const { code, stdout } = await (await checkerOf('export default defineConfig({ dag: [] });'))('--json');
  expect(JSON.parse(stdout)).toMatchObject({ ok: false, problems: [{ message: expect.stringContaining('"dags"') }] });
  expect(code).toBe(1);
});
