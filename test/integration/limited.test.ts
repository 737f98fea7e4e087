import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Client, type Connection } from '@temporalio/client';
import { describe, it } from 'vitest';
import { parse } from 'yaml';
import { corePath } from '../../src/kubernetes/api.ts';
import { createProject, PROJECT_LABEL, type Project } from '../support/bed.ts';
import { loseNode } from '../support/nodes.ts';
import { SCRIPT_PRELUDE, startDag } from '../support/runs.ts';

const config = (cluster = '{}') => `${SCRIPT_PRELUDE}
const own = { nodeSelector: { '${PROJECT_LABEL}': base.name }, tolerations: [{ key: '${PROJECT_LABEL}', operator: 'Exists' }] };
const dags = [
  defineDag({ name: 'held' }, (dag) => void dag.spark('job', { ...own, ...script('wait-for=@go') })),
  defineDag({ name: 'quick' }, (dag) => void dag.task('job', { run: () => {} })),
];
export default defineConfig({ ...base, clusters: { default: { namespace: base.name, ...${cluster} } }, dags });
`;

async function loseDriver(project: Project) {
  await Promise.all([project.addNode(), project.addNode()]);
  const run = await startDag(project, 'held');
  const first = await run.runningPod('job');
  await loseNode(project.kube, first.spec!.nodeName!);
  return { run, first };
}

/** The link of an account that has the worker's Role in the project's namespace, and nothing cluster-wide. */
async function namespacedLink({ kube, namespace, link, dir }: Project): Promise<string> {
  await kube.create(corePath(namespace, 'serviceaccounts'), { metadata: { name: 'local' } });
  await kube.create(`/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings`, {
    metadata: { name: 'local' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'sparkdag-worker' },
    subjects: [{ kind: 'ServiceAccount', name: 'local', namespace }],
  } as any);
  const { status } = await kube.request<any>('POST', `${corePath(namespace, 'serviceaccounts', 'local')}/token`, {
    body: { spec: {} },
  });
  const kubeconfig = parse(await readFile(link.kubeconfig, 'utf8'));
  kubeconfig.users[0].user = { token: status.token };
  await writeFile(join(dir, 'kubeconfig'), JSON.stringify(kubeconfig));
  await writeFile(join(dir, 'link.json'), JSON.stringify({ ...link, kubeconfig: join(dir, 'kubeconfig') }));
  return join(dir, 'link.json');
}

describe.concurrent('a worker', () => {
  it('that may not read nodes waits for Kubernetes to mark the pod of a deleted one', async ({
    expect,
    onTestFinished,
  }) => {
    const project = await createProject(config());
    onTestFinished(project.close);
    await project.startWorker({ env: { SPARKDAG_SANDBOX: await namespacedLink(project) } });
    const { run } = await loseDriver(project);
    run.touch('go');
    const { stages } = await run.end();
    expect(stages.job.attempts.map(({ verdict }) => verdict.message)).toEqual([
      expect.stringContaining('DeletionByPodGC'),
      'It exited 0.',
    ]);
  });

  it('that takes no deleted Node as proof waits for a person, even once Kubernetes has failed the pod', async ({
    expect,
    onTestFinished,
  }) => {
    const project = await createProject(config('{ nodeDeletionIsProof: false }'));
    onTestFinished(project.close);
    await project.startWorker();
    const { run, first } = await loseDriver(project);
    run.touch('go');
    await expect
      .poll(async () => (await project.kube.get<any>(first.path)).status.phase, { interval: 1000 })
      .toBe('Failed');
    await expect.poll(async () => (await run.stage('job')).notice?.reason).toBe('node-unreachable');
    expect(run.started()).toHaveLength(1);
    await run.handle.executeUpdate('confirmDriverDead', { args: ['job'] });
    expect((await run.end()).causes('job')).toEqual(['node-lost', 'succeeded']);
  });

  it('whose search attributes cannot be registered still runs and lists runs', async ({ expect, onTestFinished }) => {
    const project = await createProject(config());
    onTestFinished(project.close);
    const connection = project.temporal.connection as Connection;
    const namespace = project.name;
    await connection.workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 as any },
    });
    // A namespace on SQL has room for ten keywords.
    const searchAttributes = Object.fromEntries(Array.from({ length: 10 }, (_, index) => [`Theirs${index}`, 2]));
    await expect
      .poll(() => connection.operatorService.addSearchAttributes({ namespace, searchAttributes }))
      .toBeDefined();

    const env = {
      SPARKDAG_SANDBOX: undefined,
      TEMPORAL_ADDRESS: project.link.temporalAddress,
      TEMPORAL_NAMESPACE: namespace,
    };
    const worker = await project.startWorker({ env });
    const run = await startDag({ ...project, temporal: new Client({ connection, namespace }) }, 'quick');
    expect((await run.end()).status).toBe('COMPLETED');
    expect(worker.output()).toContain('search attributes are not registered');
    await expect.poll(async () => (await project.cli(['runs', 'quick'], { env })).stdout).toContain('2026-01-01');
  });
});
