import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import type { V1Pod } from '@kubernetes/client-node';
import type { Client } from '@temporalio/client';
import { corePath, hasStatus, KubeApi } from '../../src/kubernetes/api.ts';
import { prepareNamespace } from '../../src/sandbox/access.ts';
import { removeNode } from '../../src/sandbox/nodes.ts';
import { connectTemporal } from '../../src/temporal/connection.ts';
import { type Env, isolatedEnv, type RunningCli, runCli, startCli } from './cli.ts';
import { createFolder, type Files, writeConfig } from './folder.ts';
import { addReadyNode } from './nodes.ts';
import { bedLink } from './servers.ts';

export { REPO, startBed } from './servers.ts';

/** The key of both the label and the taint of a project's own nodes. Its value is the project's name. */
export const PROJECT_LABEL = 'test.sparkdag.io/project';

export type Project = Awaited<ReturnType<typeof createProject>>;

/** A project folder with its own namespace and task queue on the shared sandbox. See `writeConfig` for `body`. */
export async function createProject(body: string, { files }: { files?: Files } = {}) {
  const link = bedLink();
  const name = `t${randomBytes(5).toString('hex')}`;
  const env: Env = { ...isolatedEnv(), SPARKDAG_SANDBOX: process.env.SPARKDAG_TEST_BED, KUBECONFIG: link.kubeconfig };
  const [dir, kube, temporal] = await Promise.all([
    createFolder(files),
    KubeApi.connect({ kubeconfig: link.adminKubeconfig }),
    connectTemporal(link),
  ]);
  await Promise.all([writeConfig(dir, name, body), prepareNamespace(kube, name)]);
  const workers: RunningCli[] = [];
  const nodes: string[] = [];

  return {
    dir,
    name,
    namespace: name,
    env,
    link,
    kube,
    temporal,
    writeConfig: (newBody: string) => writeConfig(dir, name, newBody),
    cli: (args: string[], options: { env?: Env; input?: string | Buffer } = {}) =>
      runCli(args, dir, { ...env, ...options.env }, options.input),
    pods: async () => (await kube.list<V1Pod>(corePath(name, 'pods'))).items,

    async startWorker(options: { env?: Env } = {}) {
      const worker = await startCli(['worker'], dir, { ...env, ...options.env }, 'worker ready');
      workers.push(worker);
      return worker;
    },

    /** A node for pods that select `PROJECT_LABEL` and tolerate the NoSchedule taint of the same key. */
    async addNode({ spot = false, labels = {} }: { spot?: boolean; labels?: Record<string, string> } = {}) {
      const node = await addReadyNode(kube, {
        spot,
        labels: { ...labels, [PROJECT_LABEL]: name },
        taints: [{ key: PROJECT_LABEL, value: name, effect: 'NoSchedule' }],
      });
      nodes.push(node);
      return node;
    },

    async close() {
      await Promise.all(workers.map((worker) => worker.kill()));
      await Promise.all([clearTemporal(temporal, name), clearNamespace(kube, name)]);
      await Promise.all(nodes.map((node) => removeNode(kube, node)));
      kube.close();
      await temporal.connection.close();
      await rm(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

async function clearTemporal(temporal: Client, name: string) {
  // Listings lag, so what they name may have ended already.
  const ignore = () => {};
  for await (const { scheduleId } of temporal.schedule.list()) {
    if (scheduleId.includes(name)) await temporal.schedule.getHandle(scheduleId).delete().catch(ignore);
  }
  const query = `TaskQueue = '${name}' AND ExecutionStatus = 'Running'`;
  for await (const { workflowId } of temporal.workflow.list({ query })) {
    await temporal.workflow.getHandle(workflowId).terminate('The test ended').catch(ignore);
  }
}

/** With no worker left to release them, drivers' finalizers would hold the namespace for ever. */
async function clearNamespace(kube: KubeApi, namespace: string) {
  await kube.delete(`/api/v1/namespaces/${namespace}`, undefined);
  for (const { metadata } of (await kube.list<V1Pod>(corePath(namespace, 'pods'))).items) {
    const path = corePath(namespace, 'pods', metadata!.name);
    await kube.patch(path, { metadata: { finalizers: null } }).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
    await kube.delete(path, undefined, 0);
  }
}
