import { join } from 'node:path';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { createProject, type Project } from '../support/bed.ts';
import { readLedger } from '../support/ledger.ts';
import { NOON } from '../support/noon.ts';
import { SCRIPT_PRELUDE, startDag } from '../support/runs.ts';

const CONFIG = `${SCRIPT_PRELUDE}
import { appendFileSync } from 'node:fs';
const clock = (millis) => new Date(Date.now() + millis + ${NOON.offsetMs}).toISOString().slice(11, 16);
const blocked = (name, readyBy) =>
  defineDag({ name, timeZone: '${NOON.timeZone}' }, (dag) => {
    const first = dag.spark('first', { readyBy, ...script('wait-for=@go') });
    dag.spark('behind', { after: [first], readyBy, ...script() });
  });
const dags = [
  blocked('late', clock(75_000)),
  blocked('afternoon', clock(-3_600_000)),
  defineDag({ name: 'troubled' }, (dag) => void dag.spark('job', script('fail-first=1:@count', 'wait-for=@go'))),
  defineDag({ name: 'queued', defaults: { pool: 'one' } }, (dag) => {
    for (const name of ['a', 'b']) dag.spark(name, script('wait-for=@go'));
  }),
  defineDag({ name: 'usual' }, (dag) => void dag.task('job', { run: () => {} })),
];
const send = async (alert) => appendFileSync(import.meta.dirname + '/alerts', JSON.stringify(alert) + '\\n');
export default defineConfig({ ...base, dags, pools: { one: 1 }, timing: { ...patient.timing, stuckAfter: '3s' }, alerts: [customChannel({ send })] });
`;

let project: Project;
let late: Awaited<ReturnType<typeof startDag>>;
beforeAll(async () => {
  project = await createProject(CONFIG);
  // The deadline counts from when the worker loads the config, so this run begins before it, however slow that is.
  late = await startDag(project, 'late', null);
  await project.startWorker();
});
afterAll(() => project.close());

const alertsOf = (dag: string) => readLedger(join(project.dir, 'alerts')).filter((alert) => alert.dag === dag);
/** On a busy machine any run may wait for longer than this `stuckAfter`. */
const troublesOf = (dag: string) => alertsOf(dag).filter(({ event, resolves }) => (resolves ?? event) !== 'stuck');
const eventsOf = (dag: string) => troublesOf(dag).map(({ event }) => event);

describe.concurrent('a run alerts', () => {
  it('once for a missed deadline, while the stage is still running, and not when it was started too late', async ({
    expect,
  }) => {
    const afternoon = await startDag(project, 'afternoon', null);
    await Promise.all([late.runningPod('first'), afternoon.runningPod('first')]);
    await expect.poll(() => eventsOf('late'), { interval: 500 }).toEqual(['deadline-missed']);
    expect(troublesOf('late')[0]).toMatchObject({ stage: 'first', severity: 'critical' });
    expect((await late.stage('first')).status).toBe('running');
    expect((await afternoon.stage('first')).status).toBe('running');
    expect(eventsOf('afternoon')).toEqual([]);
  });

  it('of a first failure and of repeated losses, which retries would hide, and then of the recovery', async ({
    expect,
  }) => {
    const run = await startDag(project, 'troubled');
    await expect.poll(() => eventsOf('troubled')).toEqual(['first-failure']);
    let lost: string | undefined;
    for (const _ of [1, 2]) {
      const pod = await run.runningPod('job', lost);
      await project.kube.delete(pod.path, pod.uid);
      lost = pod.uid;
    }
    await run.runningPod('job', lost);
    run.touch('go');
    await expect
      .poll(() => eventsOf('troubled'))
      .toEqual(['first-failure', 'repeated-preemption', 'recovered', 'recovered']);
  });

  it('of a long wait, with its cause', async ({ expect }) => {
    await startDag(project, 'queued');
    await expect
      .poll(() => alertsOf('queued'))
      .toContainEqual(
        expect.objectContaining({ event: 'stuck', message: expect.stringContaining('slots in pool "one"') }),
      );
  });

  it('of slowness by what three earlier runs took', async ({ expect }) => {
    const usualAt = async (day: number) =>
      (await (await startDag(project, 'usual', { date: `2026-01-0${day}` })).end()).result.plan.stages[0].usualMs;
    for (const day of [1, 2, 3]) expect(await usualAt(day)).toBeUndefined();
    await expect.poll(() => usualAt(4)).toBeGreaterThan(0);
  });
});
