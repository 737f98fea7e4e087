import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { disposeOrphan, type PodServices } from '../src/activities/release.ts';
import { corePath } from '../src/kubernetes/api.ts';
import type { NamespaceView } from '../src/kubernetes/namespace-view.ts';
import { deletePod, idOf, readPod } from '../src/kubernetes/pods.ts';
import { ANNOTATIONS, LABELS } from '../src/labels.ts';
import { messageOf } from '../src/problems.ts';
import { isDeleting, isHeld } from '../src/restart/pod.ts';
import { claimsOf, isOpenWorkflow } from '../src/temporal/claims.ts';

const CONCURRENT_PODS = 8;

const annotationOf = ({ metadata }: KubernetesObject, name: string): string => metadata?.annotations?.[name] ?? '';

const hasExpired = (object: KubernetesObject): boolean =>
  Date.parse(annotationOf(object, ANNOTATIONS.keepUntil)) <= Date.now();

/** Removes the pods that no current execution claims, as after Terminate or Reset, and kept pods whose time is up. */
export async function reapPods(services: PodServices, view: NamespaceView): Promise<void> {
  const { api } = view.cluster;
  // The pods are read before the claims. A workflow claims an attempt before creating its pod, so none is missed.
  const pods = [...view.pods.values()];
  const claims = new Map<string, Promise<Set<string>>>();

  async function reap(pod: V1Pod): Promise<void> {
    if (!isHeld(pod) && annotationOf(pod, ANNOTATIONS.keepUntil))
      return hasExpired(pod) && !isDeleting(pod) ? deletePod(api, idOf(pod)) : undefined;
    const owner = annotationOf(pod, ANNOTATIONS.workflowId);
    if (!claims.has(owner)) claims.set(owner, claimsOf(services.temporal, owner));
    if ((await claims.get(owner))?.has(pod.metadata?.labels?.[LABELS.attempt] ?? '')) return;

    // Its run may have let go of it since the watch last saw it.
    const fresh = await readPod(api, idOf(pod));
    if (!fresh || (!isHeld(fresh) && annotationOf(fresh, ANNOTATIONS.keepUntil))) return;
    const obstacle = await disposeOrphan(services, view, fresh);
    services.logger[obstacle?.reason === 'node-unreachable' ? 'warn' : 'info'](
      { run: owner, pod: pod.metadata?.name },
      `no run claims this pod. ${obstacle?.message ?? 'It is removed.'}`,
    );
  }

  const limit = pLimit(CONCURRENT_PODS);
  const results = await Promise.allSettled(pods.map((pod) => limit(() => reap(pod))));
  const failed = results.filter((result) => result.status === 'rejected');
  if (failed[0])
    services.logger.warn(
      { namespace: view.namespace },
      `the reaper left ${failed.length} pods alone: ${messageOf(failed[0].reason)}`,
    );
}

/** Removes receipts, and the Secrets of submitted jobs, whose time is up. */
export async function reapRecords(
  { temporal }: PodServices,
  { cluster, namespace, installation }: NamespaceView,
): Promise<void> {
  // Those of a pod have its attempt's label, and go with it.
  const labelSelector = `${LABELS.installation}=${installation},!${LABELS.attempt}`;
  for (const collection of ['configmaps', 'secrets']) {
    const { items } = await cluster.api.list<KubernetesObject>(corePath(namespace, collection), { labelSelector });
    for (const object of items.filter(hasExpired)) {
      if (await isOpenWorkflow(temporal, annotationOf(object, ANNOTATIONS.workflowId))) continue;
      await cluster.api.delete(corePath(namespace, collection, object.metadata?.name), object.metadata?.uid);
    }
  }
}
