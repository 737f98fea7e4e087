import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { afterEach, describe, expect, it, onTestFinished } from 'vitest';
import { corePath } from '../../src/kubernetes/api.ts';
import { createProject, PROJECT_LABEL, type Project } from '../support/bed.ts';
import { historyText } from '../support/history.ts';
import { SCRIPT_PRELUDE, startDag } from '../support/runs.ts';

const config = (second: string, image = 'scripted:1') => `${SCRIPT_PRELUDE}
const dags = ['killed', 'deleted', 'trapped', 'terminated', 'deployed'].map((name) =>
  defineDag({ name, defaults: { image: '${image}' } }, (dag) => {
    const first = dag.spark('first', script('on-term=0', 'wait-for=@go'));
    dag.spark('second', { after: [first], restart: { maxFailures: 1 }, ...(name === 'deployed' ? script(${second}) : script()) });
  }),
);
export default defineConfig({ ...base, dags });
`;

let project: Project;
afterEach(() => project.close());

describe('with no worker for a while', () => {
  it('every run ends as it should have', async () => {
    project = await createProject(config("'exit=1'"));
    const worker = await project.startWorker();
    const names = ['killed', 'deleted', 'trapped', 'terminated', 'deployed'];
    const runs = await Promise.all(names.map((name) => startDag(project, name)));
    const pods = await Promise.all(runs.map((run) => run.runningPod('first')));
    const [killed, deleted, trapped, terminated, deployed] = runs;
    await worker.kill();

    const hasEnded = (index: number) =>
      expect.poll(async () => (await project.kube.get<any>(pods[index].path)).status.phase).toBe('Succeeded');
    deleted.touch('go');
    terminated.touch('go');
    await project.kube.delete(pods[2].path, pods[2].uid);
    await Promise.all([hasEnded(1), hasEnded(2), hasEnded(3)]);
    await project.kube.delete(pods[1].path, pods[1].uid);
    await terminated.handle.terminate();

    await project.writeConfig(config("'exit-unless=@fixed'", 'scripted:2'));
    await project.startWorker();
    for (const run of [killed, trapped, deployed]) run.touch('go');

    // A worker killed in mid-stage: the same driver finishes.
    expect((await killed.end()).stages.first.attempts).toMatchObject([
      { pod: { uid: pods[0].uid }, verdict: { cause: 'succeeded' } },
    ]);
    // A success that was deleted unseen counts, once. An exit 0 that the delete caused does not.
    expect((await deleted.end()).causes('first')).toEqual(['succeeded']);
    expect(deleted.started()).toEqual(['first', 'second']);
    expect((await trapped.end()).causes('first')).toEqual(['pod-deleted', 'succeeded']);

    // A terminated run's success outlives its pod, and a retry finds it.
    await expect.poll(terminated.pods).toEqual([]);
    const retry = await project.cli(['retry', terminated.id]);
    expect(retry.code, retry.stderr).toBe(0);
    expect((await terminated.end()).status).toBe('COMPLETED');
    expect(terminated.started()).toEqual(['first', 'second']);
    const receipts = await project.kube.list(corePath(project.namespace, 'configmaps'), {
      labelSelector: 'sparkdag.io/installation,!sparkdag.io/attempt',
    });
    expect(receipts.items).toEqual([]);

    // A deploy in mid-run does not change the run's image, and a person's retry does.
    expect((await deployed.end()).status).toBe('FAILED');
    expect((await deployed.pods())[0].spec!.containers[0].image).toBe('scripted:1');
    deployed.touch('fixed');
    await deployed.reset();
    const { result } = await deployed.end();
    expect(result.plan.policies.map(({ target }) => target.image)).toEqual(['scripted:2', 'scripted:2']);
    expect(deployed.started()).toEqual(['first', 'second', 'second']);
  });
});

describe('a Secret that changes while no worker knows its old value', () => {
  it('withholds the log that may hold that value', async () => {
    project = await createProject(`${SCRIPT_PRELUDE}
const job = { ...script('log-env=KEY', 'wait-for=@go', 'exit=1'), env: { KEY: secret('lake', 'key') }, restart: { maxFailures: 1 } };
export default defineConfig({ ...base, dags: [defineDag({ name: 'rotated' }, (dag) => void dag.spark('job', job))] });`);
    const secrets = corePath(project.namespace, 'secrets');
    await project.kube.create(secrets, { metadata: { name: 'lake' }, stringData: { key: 'before-4c1d' } } as any);
    const worker = await project.startWorker();
    const run = await startDag(project, 'rotated');
    const { status } = await run.runningPod('job');
    await worker.kill();
    await expect
      .poll(() => Date.now() - new Date(status!.containerStatuses![0].state!.running!.startedAt!).getTime())
      .toBeGreaterThan(1000);
    await project.kube.patch(`${secrets}/lake`, { stringData: { key: 'after-9e2f' } });
    run.touch('go');
    await project.startWorker();
    expect((await run.end()).causes('job')).toEqual(['application']);
    expect(await historyText(run.handle)).not.toContain('before-4c1d');
  });
});

describe('a Secret that changes while its pod waits for a node', () => {
  it('has its new value masked', async () => {
    project = await createProject(`${SCRIPT_PRELUDE}
const own = { nodeSelector: { '${PROJECT_LABEL}': base.name }, tolerations: [{ key: '${PROJECT_LABEL}', operator: 'Exists' }] };
const job = { ...own, ...script('log=the key is', 'log-env=KEY', 'exit=1'), env: { KEY: secret('lake', 'key') }, restart: { maxFailures: 1 } };
export default defineConfig({ ...base, dags: [defineDag({ name: 'queued' }, (dag) => void dag.spark('job', job))] });`);
    const secrets = corePath(project.namespace, 'secrets');
    await project.kube.create(secrets, { metadata: { name: 'lake' }, stringData: { key: 'before-4c1d' } } as any);
    await project.startWorker();
    const run = await startDag(project, 'queued');
    await expect.poll(async () => (await run.stage('job'))?.attempts[0]?.pod).toBeDefined();
    await project.kube.patch(`${secrets}/lake`, { stringData: { key: 'after-9e2f' } });
    await project.addNode();
    expect((await run.end()).stages.job.verdict.logTail).toBe('the key is\n***');
  });
});

describe('a worker that is stopped while it lists a fan-out', () => {
  it('hands that work back, and does not leave it to time out', async () => {
    project = await createProject(`${SCRIPT_PRELUDE}
const forEach = () => (process.env.HANG ? new Promise(() => console.log('listing')) : [1]);
const dags = [defineDag({ name: 'listed' }, (dag) => void dag.task('each', { forEach, run: () => {} }))];
export default defineConfig({ ...base, timing: { heartbeat: '1h' }, dags });`);
    const worker = await project.startWorker({ env: { HANG: '1' } });
    const run = await startDag(project, 'listed');
    await expect.poll(worker.output).toContain('listing');
    expect(await worker.stop()).toBe(0);
    await project.startWorker();
    expect((await run.end()).status).toBe('COMPLETED');
  });
});

describe('a worker that cannot connect', () => {
  it('says so in one line', async () => {
    const deadEnd = createServer((socket) => socket.destroy());
    await once(deadEnd.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void deadEnd.close());
    const nowhere = `127.0.0.1:${(deadEnd.address() as AddressInfo).port}`;
    const kubeconfig = JSON.stringify({
      clusters: [{ name: 'c', cluster: { server: `https://${nowhere}` } }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
      users: [{ name: 'u', user: {} }],
      'current-context': 'c',
    });
    project = await createProject(config("'exit=0'"), { files: { kubeconfig } });
    const withTemporal = (address: string) =>
      project.cli(['worker'], {
        env: { SPARKDAG_SANDBOX: '', TEMPORAL_ADDRESS: address, KUBECONFIG: `${project.dir}/kubeconfig` },
      });
    const [temporal, cluster] = await Promise.all([withTemporal(nowhere), withTemporal(project.link.temporalAddress)]);
    expect(temporal).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(`^Cannot reach Temporal at ${nowhere} .*\n$`),
    });
    expect(cluster).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(`^Cannot reach Kubernetes at https://${nowhere} .*\n$`),
    });
  });
});
