import type { V1Pod } from '@kubernetes/client-node';
import { type KubeApi, KubeError } from '../kubernetes/api.ts';
import { wasSignalled } from '../kubernetes/pods.ts';
import { maskerFor } from '../kubernetes/secrets.ts';
import { isDeleting, mainStatus, type NodeState, timeOf } from '../restart/pod.ts';
import type { Evidence } from '../restart/verdict.ts';
import { redactor } from '../spark/redact.ts';

/** What judging a dead pod needs, short of its log. Events are read only when something may have stopped it. */
export async function evidenceOf(api: KubeApi, pod: V1Pod, node: NodeState, requestedAt?: number): Promise<Evidence> {
  const finishedAt = timeOf(mainStatus(pod)?.state?.terminated?.finishedAt);
  const mayHaveBeenStopped = finishedAt !== undefined && (isDeleting(pod) || pod.status?.reason);
  return {
    pod,
    node,
    requestedAt,
    wasSignalled: mayHaveBeenStopped ? await wasSignalled(api, pod, finishedAt) : undefined,
  };
}

/** What the job wrote to its termination log, with secrets masked. */
export async function resultOf(api: KubeApi, pod: V1Pod): Promise<string> {
  const message = mainStatus(pod)?.state?.terminated?.message;
  if (!message) return '';
  // A result is public and the run needs it, so a Secret that has changed does not withhold it as it does a log.
  const mask = await maskerFor(api, pod).catch((error: unknown) => {
    if (error instanceof KubeError) throw error;
    return redactor([]);
  });
  return mask(message);
}
