import type { V1Node } from '@kubernetes/client-node';
import { hasStatus, type KubeApi } from '../../src/kubernetes/api.ts';
import { NODE_LABEL, type NodeOptions, STATE_ANNOTATION } from '../../src/sandbox/node/node-manifest.ts';
import { addNode, removeNode } from '../../src/sandbox/nodes.ts';
import { until } from './until.ts';

const LIMIT_MS = 120_000;
const pathOf = (node: string) => `/api/v1/nodes/${node}`;

const isReported = ({ status }: V1Node) => status?.daemonEndpoints?.kubeletEndpoint?.Port;
const isHeldBack = ({ spec }: V1Node) => spec?.taints?.some(({ key }) => key === 'node.kubernetes.io/not-ready');

async function awaitNode(kube: KubeApi, name: string, isThere: (node: V1Node) => unknown): Promise<void> {
  if (!(await until(async () => isThere((await kube.get<V1Node>(pathOf(name)))!), LIMIT_MS)))
    throw new Error(`The node ${name} did not come up.`);
}

/** Returns the node's name once pods can be scheduled there, and their logs read. */
export async function addReadyNode(kube: KubeApi, options: Omit<NodeOptions, 'name'>): Promise<string> {
  const name = await addNode(kube, options);
  await awaitNode(kube, name, (node) => isReported(node) && !isHeldBack(node));
  return name;
}

/**
 * Changes a Node, and returns once the node agent has acted on that. The agent hears of Nodes in order, so it has when
 * it reports on one that was added afterwards.
 */
async function tellAgent(kube: KubeApi, node: string, patch: object): Promise<void> {
  await kube.patch(pathOf(node), patch);
  const taints = [{ key: 'test.sparkdag.io/marker', effect: 'NoSchedule' }];
  const marker = await addNode(kube, { spot: false, taints });
  await awaitNode(kube, marker, isReported);
  await removeNode(kube, marker);
}

/** Resolves once the state is in force. A node that is unwell is also cordoned, as its taints come only later. */
export const setNodeState = (kube: KubeApi, node: string, state: 'partitioned' | 'shutdown' | 'pressure' | null) =>
  tellAgent(kube, node, {
    metadata: { annotations: { [STATE_ANNOTATION]: state } },
    spec: { unschedulable: state !== null },
  });

/**
 * Stops a machine and only then deletes its Node, as a cloud does. The other way round, its containers would outlive
 * the Node for as long as the agent takes to hear of it. It may be called again.
 */
export async function loseNode(kube: KubeApi, node: string): Promise<void> {
  // The agent stops a machine that is no longer labelled as one of its own.
  const patch = { metadata: { labels: { [NODE_LABEL]: null } }, spec: { unschedulable: true } };
  await tellAgent(kube, node, patch).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
  });
  await removeNode(kube, node);
}
