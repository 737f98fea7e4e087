import type { V1Pod } from '@kubernetes/client-node';
import { deletionRequestedAt, disruptionOf, isDeleting, mainStatus, timeOf } from './pod.ts';

/** What is known of a stop beyond the pod's own record. */
export interface StopEvidence {
  /** When a deletion was asked for, as seen while the pod still recorded that. */
  requestedAt?: number | undefined;
  /** Whether the kubelet has a Killing event for the container. Undefined when its events are not known. */
  wasSignalled?: boolean | undefined;
}

/** The kubelet's final delete follows the last container's end well within this. */
const FINAL_DELETE_WITHIN_MS = 60_000;

/**
 * Whether the main container ended by itself, or because it was told to stop. A job that traps SIGTERM can exit 0 with
 * its work half done, so the exit code alone does not tell.
 */
export function howItEnded(pod: V1Pod, evidence: StopEvidence = {}): 'by-itself' | 'stopped' | 'unclear' {
  const finishedAt = timeOf(mainStatus(pod)?.state?.terminated?.finishedAt);
  const disruption = disruptionOf(pod);
  const disruptedAt = timeOf(disruption?.lastTransitionTime);
  const endedBefore = (time: number | undefined) => finishedAt !== undefined && time !== undefined && finishedAt < time;

  // The kubelet writes its reason and condition after it has killed the containers, so their times prove nothing.
  if (pod.status?.reason || disruption?.reason === 'TerminationByKubelet') {
    const hadSidecars = (pod.status?.containerStatuses?.length ?? 0) > 1;
    return hadSidecars && evidence.wasSignalled === false && endedBefore(disruptedAt) ? 'by-itself' : 'stopped';
  }
  if (!isDeleting(pod)) return 'by-itself';

  const { generation = 0 } = pod.metadata ?? {};
  const { observedGeneration } = pod.status ?? {};
  // Deletion raises the generation, so the kubelet reported this end before it heard of any.
  if (observedGeneration && observedGeneration < generation && evidence.wasSignalled !== true) return 'by-itself';

  const known = [evidence.requestedAt, deletionRequestedAt(pod), disruptedAt].filter((time) => time !== undefined);
  if (known.length > 0) return endedBefore(Math.min(...known)) ? 'by-itself' : 'stopped';

  const deletedAt = timeOf(pod.metadata?.deletionTimestamp) as number;
  if (evidence.wasSignalled || finishedAt === undefined || finishedAt > deletedAt) return 'stopped';
  const grace = (pod.spec?.terminationGracePeriodSeconds ?? 30) * 1000;
  return evidence.wasSignalled === false || endedBefore(deletedAt - grace - FINAL_DELETE_WITHIN_MS)
    ? 'by-itself'
    : 'unclear';
}
