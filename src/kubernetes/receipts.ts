import type { V1ConfigMap, V1Pod } from '@kubernetes/client-node';
import { ANNOTATIONS, LABELS } from '../labels.ts';
import { corePath, hasStatus } from './api.ts';
import type { NamespaceView } from './namespace-view.ts';

const nameOf = (uid: string | undefined): string => `sparkdag-success-${uid}`;

/** Keeps a success that no history holds, such as a terminated run's, so that its pod can go and a retry still finds it. */
export async function writeReceipt(
  { cluster, namespace, installation }: NamespaceView,
  pod: V1Pod,
  result: string,
  keepUntil: Date,
): Promise<void> {
  const { labels = {}, annotations = {}, uid } = pod.metadata ?? {};
  const metadata = {
    name: nameOf(uid),
    labels: {
      [LABELS.installation]: installation,
      [LABELS.dag]: labels[LABELS.dag] ?? '',
      [LABELS.stage]: labels[LABELS.stage] ?? '',
    },
    annotations: {
      [ANNOTATIONS.workflowId]: annotations[ANNOTATIONS.workflowId] ?? '',
      [ANNOTATIONS.keepUntil]: keepUntil.toISOString(),
    },
  };
  await cluster.api
    .create<V1ConfigMap>(corePath(namespace, 'configmaps'), { metadata, data: { result } })
    .catch((error: unknown) => {
      // A namespace that is being deleted takes no new object, and must not be held up for one.
      if (
        !hasStatus(error, 403, 409) ||
        !(error.reason === 'AlreadyExists' || /is being terminated/.test(error.message))
      )
        throw error;
    });
}

/** The result of the pod with this UID, if it succeeded unrecorded. */
export async function readReceipt({ cluster, namespace }: NamespaceView, uid: string): Promise<string | undefined> {
  const receipt = await cluster.api.get<V1ConfigMap>(corePath(namespace, 'configmaps', nameOf(uid)));
  return receipt && (receipt.data?.result ?? '');
}

export const deleteReceipt = ({ cluster, namespace }: NamespaceView, uid: string): Promise<void> =>
  cluster.api.delete(corePath(namespace, 'configmaps', nameOf(uid)), undefined);
