import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { corePath } from '../../src/kubernetes/api.ts';
import { removeNode } from '../../src/sandbox/nodes.ts';
import { createProject, PROJECT_LABEL, type Project } from '../support/bed.ts';
import { readLedger } from '../support/ledger.ts';
import { setNodeState } from '../support/nodes.ts';

let project: Project;
let sharedNode: string;
let count = 0;

beforeAll(async () => {
  project = await createProject('');
  sharedNode = await project.addNode();
});
afterAll(() => project.close());

const FINALIZER = 'test.sparkdag.io/keep';
const hostFile = () => join(project.dir, `file-${count++}`);
const create = (collection: string, body: any) => project.kube.create<any>(corePath(project.name, collection), body);
const script = (...args: string[]) => ({ name: 'main', image: 'scripted:1', args });
const shell = (code: string) => ({ name: 'main', image: 'busybox', command: ['bash', '-c', code] });
const exitOf = (status: any) => status.containerStatuses?.[0].state.terminated;
const disruptionOf = (status: any) => status.conditions?.find(({ type }) => type === 'DisruptionTarget');

/** A pod that is bound from the start, and that a finalizer keeps for inspection. */
async function startPod(expect: any, container: object, spec: object = {}) {
  const { metadata } = await create('pods', {
    metadata: { name: `pod-${count++}`, finalizers: [FINALIZER] },
    spec: {
      restartPolicy: 'Never',
      nodeName: sharedNode,
      tolerations: [{ key: PROJECT_LABEL, operator: 'Exists' }],
      containers: [container],
      ...spec,
    },
  });
  const path = corePath(project.name, 'pods', metadata.name);
  const read = () => project.kube.get<any>(path);
  const status = async () => (await read()).status;
  return {
    path,
    uid: metadata.uid,
    read,
    status,
    async reaches(expected: object) {
      await expect.poll(status, { interval: 250 }).toMatchObject(expected);
      return status();
    },
    log: (query = {}) => project.kube.request<string>('GET', `${path}/log`, { query }),
    delete: (graceSeconds?: number) => project.kube.delete(path, metadata.uid, graceSeconds),
    events: async () =>
      (
        await project.kube.list<any>(corePath(project.name, 'events'), {
          fieldSelector: `involvedObject.uid=${metadata.uid}`,
        })
      ).items,
  };
}

const waiting = (reason: string) => ({ phase: 'Pending', containerStatuses: [{ state: { waiting: { reason } } }] });

describe.concurrent('a scripted pod', () => {
  it.for([
    [['--class', 'Job', 'result={"rows":3}'], 'Succeeded', { exitCode: 0, reason: 'Completed', message: '{"rows":3}' }],
    [['exit=7', 'exit=0'], 'Failed', { exitCode: 7, reason: 'Error' }],
    [['oom-below=512'], 'Failed', { exitCode: 137, reason: 'OOMKilled' }],
    [['oom-below=256'], 'Succeeded', { exitCode: 0 }],
  ] as const)('with %j ends as %s', async ([args, phase, exit], { expect }) => {
    const pod = await startPod(expect, { ...script(...args), resources: { limits: { memory: '256Mi' } } });
    expect(exitOf(await pod.reaches({ phase }))).toMatchObject(exit);
  });

  it('has its log served, also while it is written', async ({ expect }) => {
    const go = hostFile();
    const pod = await startPod(expect, script('log=one', 'log=two', `wait-for=${go}`, 'log=三'));
    await pod.reaches({ phase: 'Running' });
    const following = await project.kube.stream(`${pod.path}/log`, { query: { follow: true }, timeoutMs: 120_000 });
    writeFileSync(go, '');
    expect(await text(following)).toBe('one\ntwo\n三\n');
    expect(await pod.log({ tailLines: 1, timestamps: true })).toMatch(/^\d{4}-\S+\.\d{9}Z 三\n$/);
  });

  it('is announced, killed after its grace period and released when deleted', async ({ expect }) => {
    const pod = await startPod(expect, script('on-term=ignore', 'sleep=1h'));
    await pod.reaches({ phase: 'Running' });
    await pod.delete(1);
    const status = await pod.reaches({ phase: 'Failed', observedGeneration: 2 });
    expect(exitOf(status).exitCode).toBe(137);
    expect(await pod.events()).toMatchObject([
      { reason: 'Killing', involvedObject: { fieldPath: 'spec.containers{main}' } },
    ]);
    await expect.poll(async () => (await pod.read()).metadata.deletionGracePeriodSeconds).toBe(0);
  });

  it("keeps the eviction's condition, and succeeds if it answers SIGTERM with 0", async ({ expect }) => {
    const pod = await startPod(expect, script('on-term=0', 'sleep=1h'));
    await pod.reaches({ phase: 'Running' });
    const { name } = (await pod.read()).metadata;
    await project.kube.create(`${pod.path}/eviction`, {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name },
    });
    expect(disruptionOf(await pod.reaches({ phase: 'Succeeded' })).reason).toBe('EvictionByEvictionAPI');
  });

  it('runs init containers first, and stays Running beside an ordinary sidecar only', async ({ expect }) => {
    const ready = hostFile();
    const sidecar = { ...script('sleep=1h'), name: 'sidecar' };
    const initContainers = [
      { ...sidecar, restartPolicy: 'Always' },
      { ...script(`touch=${ready}`), name: 'init' },
    ];
    const native = await startPod(expect, script(`exit-unless=${ready}`), { initContainers });
    const ordinary = await startPod(expect, {}, { containers: [script(), sidecar] });
    await native.reaches({
      phase: 'Succeeded',
      initContainerStatuses: [143, 0].map((exitCode) => ({ state: { terminated: { exitCode } } })),
    });
    await ordinary.reaches({
      phase: 'Running',
      containerStatuses: [{ state: { terminated: { exitCode: 0 } } }, { state: { running: {} } }],
    });
  });

  it('waits for its volume and then for its Secret key', async ({ expect }) => {
    const env = [{ name: 'KEY', valueFrom: { secretKeyRef: { name: 'late', key: 'key' } } }];
    const volumes = [{ name: 'conf', configMap: { name: 'late' } }];
    const pod = await startPod(expect, { ...script('log-env=KEY'), env }, { volumes });
    await pod.reaches(waiting('ContainerCreating'));
    await expect.poll(pod.events).toMatchObject([{ reason: 'FailedMount' }]);
    await expect(pod.log()).rejects.toThrow('is waiting to start');
    await create('configmaps', { metadata: { name: 'late' } });
    await pod.reaches(waiting('CreateContainerConfigError'));
    await create('secrets', { metadata: { name: 'late' }, stringData: { key: 'a$$b' } });
    await pod.reaches({ phase: 'Succeeded' });
    expect(await pod.log()).toBe('a$$b\n');
  });

  it('fails when it is deleted before its image is there', async ({ expect }) => {
    const pod = await startPod(expect, { ...script(), image: 'missing:1' });
    await pod.reaches(waiting('ImagePullBackOff'));
    await pod.delete();
    expect(exitOf(await pod.reaches({ phase: 'Failed' })).reason).toBe('ContainerStatusUnknown');
  });

  it('is stopped without a disruption for its own disk use or deadline', async ({ expect }) => {
    const disk = await startPod(expect, script('evict-disk'));
    const late = await startPod(expect, script('sleep=1h'), { activeDeadlineSeconds: 1 });
    expect(disruptionOf(await disk.reaches({ phase: 'Failed', reason: 'Evicted' }))).toBeUndefined();
    expect(disruptionOf(await late.reaches({ phase: 'Failed', reason: 'DeadlineExceeded' }))).toBeUndefined();
  });

  it('creates executors and removes them at its end', async ({ expect }) => {
    const go = hostFile();
    const pod = await startPod(expect, script('executors=2', `wait-for=${go}`));
    const executors = async () =>
      (await project.pods()).filter(({ metadata }) => metadata?.ownerReferences?.[0]?.uid === pod.uid);
    await expect.poll(executors, { interval: 500 }).toHaveLength(2);
    writeFileSync(go, '');
    await expect.poll(executors, { interval: 500 }).toHaveLength(0);
  });
});

describe.concurrent('a node', () => {
  it.for([
    ['shutdown', 'Terminated', 'NodeShutdown'],
    ['pressure', 'Evicted', 'Evicted'],
  ])('in state %s ends its pods as %s and refuses new ones', async ([state, reason, refusal], { expect }) => {
    const nodeName = await project.addNode();
    const pod = await startPod(expect, script('sleep=1h'), { nodeName });
    await pod.reaches({ phase: 'Running' });
    await setNodeState(project.kube, nodeName, state);
    expect(disruptionOf(await pod.reaches({ phase: 'Failed', reason })).reason).toBe('TerminationByKubelet');
    const refused = await startPod(expect, script(), { nodeName });
    expect((await refused.reaches({ phase: 'Failed', reason: refusal })).containerStatuses).toBeUndefined();
  });

  it('that is partitioned runs on unheard, and reports when it is healed', async ({ expect }) => {
    const [nodeName, go, done] = [await project.addNode(), hostFile(), hostFile()];
    const pod = await startPod(expect, script(`wait-for=${go}`, `touch=${done}`), { nodeName });
    await pod.reaches({ phase: 'Running' });
    await setNodeState(project.kube, nodeName, 'partitioned');
    await expect(pod.log()).rejects.toMatchObject({ status: 500 });
    await pod.delete();
    writeFileSync(go, '');
    await expect.poll(() => existsSync(done)).toBe(true);
    expect((await pod.status()).phase).toBe('Running');
    await setNodeState(project.kube, nodeName, null);
    await pod.reaches({ phase: 'Succeeded', observedGeneration: 1 });
    expect((await pod.events()).map(({ reason }) => reason)).not.toContain('Killing');
  });

  it('that is deleted kills its containers and reports nothing', async ({ expect }) => {
    const [nodeName, ledger] = [await project.addNode(), hostFile()];
    const pod = await startPod(expect, script(`ledger=${ledger}`, 'sleep=1h'), { nodeName });
    await pod.reaches({ phase: 'Running' });
    await removeNode(project.kube, nodeName);
    await expect
      .poll(() => readLedger(ledger))
      .toMatchObject([
        { event: 'start', uid: pod.uid },
        { event: 'end', exitCode: 137, completed: false },
      ]);
    expect(exitOf(await pod.status())).toBeUndefined();
  });
});

describe.concurrent('a real container', () => {
  it('sees its volumes and its token, and leaves a termination message', async ({ expect }) => {
    await create('configmaps', { metadata: { name: 'files' }, data: { a: 'one ', b: 'two ' } });
    const account = '/var/run/secrets/kubernetes.io/serviceaccount';
    const container = {
      ...shell(
        `cat /conf/a /etc/b.conf ${account}/namespace; test -s ${account}/token && echo $(WORD) >/dev/termination-log`,
      ),
      env: [{ name: 'WORD', value: 'done' }],
      volumeMounts: [
        { name: 'files', mountPath: '/conf' },
        { name: 'files', mountPath: '/etc/b.conf', subPath: 'b' },
      ],
    };
    const pod = await startPod(expect, container, { volumes: [{ name: 'files', configMap: { name: 'files' } }] });
    await expect.poll(async () => exitOf(await pod.status())).toMatchObject({ exitCode: 0, message: 'done\n' });
    expect(await pod.log()).toBe(`one two ${project.name}\n`);
  });

  it('gets its preStop hook before SIGTERM', async ({ expect }) => {
    const pod = await startPod(expect, {
      ...shell('trap "cat /hooked; exit 5" TERM; echo up; sleep 3600 & wait'),
      lifecycle: { preStop: { exec: { command: ['sh', '-c', 'echo hooked >/hooked'] } } },
    });
    await expect.poll(() => pod.log().catch(() => '')).toBe('up\n');
    await pod.delete();
    expect(exitOf(await pod.reaches({ phase: 'Failed' })).exitCode).toBe(5);
    expect(await pod.log()).toBe('up\nhooked\n');
  });

  it('is killed when it ignores SIGTERM', async ({ expect }) => {
    const pod = await startPod(expect, shell('trap "" TERM; echo up; sleep 3600'));
    await expect.poll(() => pod.log().catch(() => '')).toBe('up\n');
    await pod.delete(1);
    expect(exitOf(await pod.reaches({ phase: 'Failed' })).exitCode).toBe(137);
  });
});
