import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { corePath } from '../../src/kubernetes/api.ts';
import { type Exchange, startProxy } from '../chaos/proxy.ts';
import { createProject, type Project } from '../support/bed.ts';
import { SCRIPT_PRELUDE, startDag } from '../support/runs.ts';

const CONFIG = `${SCRIPT_PRELUDE}
const dags = ['conflict', 'repaired'].map((name) => defineDag({ name }, (dag) => void dag.spark('job', script('wait-for=@go'))));
export default defineConfig({ ...base, dags });
`;

describe.concurrent('creating a pod', () => {
  let project: Project;
  let proxy: Awaited<ReturnType<typeof startProxy>>;
  beforeAll(async () => {
    project = await createProject(CONFIG);
    const [kubeconfig, link] = [join(project.dir, 'kubeconfig'), join(project.dir, 'link.json')];
    proxy = await startProxy(project.link.kubeconfig, [kubeconfig]);
    await writeFile(link, JSON.stringify({ ...project.link, kubeconfig }));
    await project.startWorker({ env: { SPARKDAG_SANDBOX: link } });
  });
  afterAll(async () => {
    await project.close();
    proxy.close();
  });

  /** Answers a DAG's creates in one collection with this Status, until the returned function is called. */
  const refuse = (dag: string, collection: string, status: { code: number; reason: string; message: string }) =>
    proxy.intercept(({ request, response, body }: Exchange) => {
      const isMeant = request.method === 'POST' && request.url!.endsWith(collection) && body.includes(`dag":"${dag}"`);
      if (isMeant) response.writeHead(status.code, { 'content-type': 'application/json' }).end(JSON.stringify(status));
      return isMeant;
    });

  it('waits out a conflict on the quota, and does not take it for an earlier pod', async ({ expect }) => {
    const message = 'Operation cannot be fulfilled on resourcequotas "team": the object has been modified';
    const relent = refuse('conflict', '/pods', { code: 409, reason: 'Conflict', message });
    const run = await startDag(project, 'conflict');
    const notice = async () => (await run.stage('job'))?.notice;
    await expect.poll(notice).toBeDefined();
    expect(await notice()).toMatchObject({ reason: 'quota', message: expect.stringContaining(message) });
    relent();
    run.touch('go');
    expect((await run.end()).causes('job')).toEqual(['succeeded']);
  });

  it('keeps it gated until a later try has made its missing conf and Service', async ({ expect }) => {
    const owned = async (collection: string) =>
      (
        await project.kube.list<any>(corePath(project.namespace, collection), {
          labelSelector: 'sparkdag.io/dag=repaired',
        })
      ).items;
    const relent = refuse('repaired', '/configmaps', { code: 503, reason: 'ServiceUnavailable', message: 'down' });
    const run = await startDag(project, 'repaired');
    await expect.poll(async () => (await run.stage('job'))?.notice?.reason).toBe('api-unreachable');
    await expect.poll(() => owned('services')).toHaveLength(1);
    const [[gated], [service]] = await Promise.all([run.pods(), owned('services')]);
    expect(gated.spec!.schedulingGates).toHaveLength(1);
    await project.kube.delete(corePath(project.namespace, 'services', service.metadata.name), undefined);
    relent();

    expect((await run.runningPod('job')).uid).toBe(gated.metadata!.uid);
    const owner = { metadata: { ownerReferences: [{ uid: gated.metadata!.uid }] } };
    expect(await owned('services')).toMatchObject([owner]);
    expect((await owned('configmaps')).at(0)).toMatchObject(owner);
    run.touch('go');
    expect((await run.end()).causes('job')).toEqual(['succeeded']);
  });
});

it.concurrent('waits for a stage that its worker lacks, as in a rolling deploy, but not for ever', async ({
  expect,
  onTestFinished,
}) => {
  const config = (stages: string) => `
    const dag = (name, options) => defineDag({ name }, (dag) => {
      const gate = dag.approval('gate');
      if (!${stages}.includes(name)) return;
      dag.spark('job', { after: [gate], ...options });
      dag.task('task', { after: [gate], ...options, run: () => {} });
      if (options) return;
      dag.task('fan', { after: [gate], forEach: () => [1], run: () => {} });
      dag.waitFor('wait', { after: [gate], until: () => true });
    });
    export default defineConfig({ ...base, dags: [dag('added'), dag('removed', { timeouts: { start: '1s' } })] });`;
  const project = await createProject(config("['added', 'removed']"));
  onTestFinished(project.close);
  const planner = await project.startWorker();
  const runs = await Promise.all([startDag(project, 'added'), startDag(project, 'removed')]);
  const [added, removed] = runs;
  for (const run of runs) await expect.poll(async () => (await run.stage('gate'))?.notice?.reason).toBe('approval');

  await Promise.all([planner.stop(), project.writeConfig(config('[]'))]);
  const old = await project.startWorker();
  const marks = await Promise.all(
    runs.map(({ id }) => project.cli(['mark', id, 'gate', 'approved', '--reason', 'test'])),
  );
  expect(marks).toMatchObject([{ code: 0 }, { code: 0 }]);
  for (const name of ['job', 'task', 'fan', 'wait']) {
    await expect
      .poll(async () => (await added.stage(name)).notice)
      .toMatchObject({ reason: 'not-deployed', message: expect.stringContaining(`has no stage "${name}"`) });
  }
  expect((await removed.end()).message).toMatch(/invalid.*has no stage "job".*Also: task \(invalid\)/s);

  await Promise.all([old.stop(), project.writeConfig(config("['added']"))]);
  await project.startWorker();
  const { status, causes } = await added.end();
  expect([status, causes('job')]).toEqual(['COMPLETED', ['succeeded']]);
});

it.concurrent('keeps runs of equal params apart after a deploy has changed the default', async ({
  expect,
  onTestFinished,
}) => {
  const config = (region: string) => `${SCRIPT_PRELUDE}
    const params = z.object({ region: z.string().default('${region}') });
    const dag = defineDag({ name: 'twin', params, maxActiveRuns: 2 }, (dag) => {
      dag.spark('job', script('on-term=ignore', 'wait-for=@go'));
    });
    export default defineConfig({ ...patient, dags: [dag] });`;
  const project = await createProject(config('eu'));
  onTestFinished(project.close);
  const old = await project.startWorker();
  const first = await startDag(project, 'twin', { date: '2026-01-01', params: { region: 'us' } });
  const driver = await first.runningPod('job');
  await Promise.all([old.stop(), project.writeConfig(config('us'))]);
  await project.startWorker();

  const second = await startDag(project, 'twin');
  const notice = async () => (await second.handle.query<any>('status'))?.state.notice?.message;
  await expect.poll(notice).toContain('Waiting for its turn');
  await first.handle.terminate();
  await expect.poll(async () => (await second.stage('job')).notice?.message).toContain(driver.metadata!.name);
  expect(await second.pods()).toEqual([]);
  second.touch('go');
  expect((await second.end()).status).toBe('COMPLETED');

  const runs = async () => JSON.parse((await project.cli(['status', '--all', '--json'])).stdout);
  await expect.poll(runs).toMatchObject([{ id: second.id }]);

  const backfill = ['backfill', 'twin', '--from', '2026-01-01', '--to', '2026-01-01', '--dry-run', '--json'];
  const idWith = async (...flags) => JSON.parse((await project.cli([...backfill, ...flags])).stdout).dates[0].id;
  expect(await Promise.all([idWith(), idWith('--rerun')])).toEqual([
    second.id,
    `${project.name}.twin-2026-01-01T00:00:00Z`,
  ]);
});

it.concurrent('reads a queued run that was cancelled and then terminated before a worker had answered', async ({
  expect,
  onTestFinished,
}) => {
  const project = await createProject(`
    const dag = defineDag({ name: 'held' }, (dag) => void dag.approval('gate'));
    export default defineConfig({ ...patient, dags: [dag] });`);
  onTestFinished(project.close);
  const worker = await project.startWorker();
  const first = await startDag(project, 'held');
  await expect.poll(async () => (await first.stage('gate'))?.notice?.reason).toBe('approval');
  const run = await startDag(project, 'held');
  await expect.poll(async () => (await run.handle.query<any>('status'))?.state.notice?.reason).toBe('pool');
  await worker.stop();
  await run.handle.cancel();
  // As a worker that takes the task and then dies.
  const { temporal, name } = project;
  await temporal.withDeadline(Date.now() + 70_000, () =>
    temporal.workflowService.pollWorkflowTaskQueue({ namespace: 'default', taskQueue: { name } }),
  );
  await run.handle.terminate();

  await project.startWorker();
  expect(await run.stage('gate')).toMatchObject({ attempts: [] });
});
