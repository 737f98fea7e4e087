import type { V1ContainerStatus, V1Pod, V1PodCondition } from '@kubernetes/client-node';
import { ANNOTATIONS, FINALIZER, GATE } from '../labels.ts';

/** `gone` is a Node that is deleted or out of service, where that is taken as proof that its machine has stopped. */
export type NodeState = 'ready' | 'unreachable' | 'gone' | 'unknown';

/** A Kubernetes time in epoch milliseconds. They are kept to the second. */
export const timeOf = (time: Date | string | undefined): number | undefined =>
  time ? new Date(time).getTime() : undefined;

/** The container that decides the outcome. Sidecars, and so the pod's phase, say nothing about it. */
export function mainStatus(pod: V1Pod): V1ContainerStatus | undefined {
  const name = pod.metadata?.annotations?.[ANNOTATIONS.container];
  return pod.status?.containerStatuses?.find((status) => status.name === name);
}

export const conditionOf = (pod: V1Pod, type: string): V1PodCondition | undefined =>
  pod.status?.conditions?.find((condition) => condition.type === type);

export function disruptionOf(pod: V1Pod): V1PodCondition | undefined {
  const condition = conditionOf(pod, 'DisruptionTarget');
  return condition?.status === 'True' ? condition : undefined;
}

export const isGated = (pod: V1Pod): boolean => pod.spec?.schedulingGates?.some(({ name }) => name === GATE) ?? false;

/** Its outcome may not be in history yet. */
export const isHeld = (pod: V1Pod): boolean => pod.metadata?.finalizers?.includes(FINALIZER) ?? false;

export const isDeleting = (pod: V1Pod): boolean => Boolean(pod.metadata?.deletionTimestamp);

export const hasEnded = (pod: V1Pod): boolean => pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';

/** Whether the main container can never run again. A pod that is only being deleted, or out of reach, still can. */
export function isProvenDead(pod: V1Pod, node: NodeState): boolean {
  if (mainStatus(pod)?.state?.terminated) return true;
  if (!pod.spec?.nodeName) return isDeleting(pod) || hasEnded(pod);
  if (node === 'gone') return true;
  // The pod collector fails a pod because its Node is missing, which is proof only where a missing Node is.
  return hasEnded(pod) && !(disruptionOf(pod)?.reason === 'DeletionByPodGC' && node === 'unreachable');
}

/** When the deletion was asked for, unless the kubelet's final delete, with no grace, has overwritten that. */
export function deletionRequestedAt({ metadata }: V1Pod): number | undefined {
  const deadline = timeOf(metadata?.deletionTimestamp);
  const grace = metadata?.deletionGracePeriodSeconds;
  return deadline && grace ? deadline - grace * 1000 : undefined;
}

/**
 * The kubelet reports a container's exit a moment before the pod's phase, and withholds an eviction's or a shutdown's
 * reason until then. A live sidecar holds the phase back for good, so the wait is bounded.
 */
export function isStillReporting(pod: V1Pod, node: NodeState, now: number): boolean {
  const finishedAt = timeOf(mainStatus(pod)?.state?.terminated?.finishedAt);
  const hasSidecar = pod.status?.containerStatuses?.some(({ state }) => state?.running);
  return (
    finishedAt !== undefined && !hasEnded(pod) && node !== 'gone' && now - finishedAt < (hasSidecar ? 3000 : 15_000)
  );
}
