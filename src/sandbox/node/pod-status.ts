import type { V1ContainerStatus, V1PodCondition, V1PodStatus } from '@kubernetes/client-node';
import { KILLED } from './runtime.ts';

export const HOST_IP = '127.0.0.1';

/** Why the kubelet itself ended or refused a pod. */
export interface Cause {
  reason: string;
  message: string;
  /** The node's doing, which the kubelet marks with the DisruptionTarget condition. */
  isDisruption?: boolean;
}

export const CAUSES = {
  shutdown: {
    reason: 'Terminated',
    message: 'Pod was terminated in response to imminent node shutdown.',
    isDisruption: true,
  },
  pressure: {
    reason: 'Evicted',
    message: 'The node was low on resource: memory. Threshold quantity: 100Mi, available: 64Mi. ',
    isDisruption: true,
  },
  disk: { reason: 'Evicted', message: 'Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ' },
  deadline: { reason: 'DeadlineExceeded', message: 'Pod was active on the node longer than the specified deadline' },
} satisfies Record<string, Cause>;

export const REFUSALS = {
  shutdown: { reason: 'NodeShutdown', message: 'Pod was rejected: Pod was rejected as the node is shutting down.' },
  pressure: { reason: 'Evicted', message: 'Pod was rejected: The node had condition: [MemoryPressure]. ' },
} satisfies Record<string, Cause>;

export const LOST_CONTAINER = {
  exitCode: KILLED,
  reason: 'ContainerStatusUnknown',
  message: 'The container could not be located when the pod was terminated',
};

export const isTerminal = (status: V1PodStatus | undefined): boolean =>
  status?.phase === 'Succeeded' || status?.phase === 'Failed';

export interface PodFacts {
  initContainers: V1ContainerStatus[];
  containers: V1ContainerStatus[];
  isInitialized: boolean;
  /** Nothing runs any more, and nothing will. */
  isOver: boolean;
  cause?: Cause | undefined;
  podIP: string;
  startTime: Date;
  generation: number | undefined;
}

function phaseOf({ containers, isOver, cause }: PodFacts): string {
  if (!isOver) return containers.some(({ state, lastState }) => state?.waiting && !lastState) ? 'Pending' : 'Running';
  // A graceful shutdown leaves Succeeded in place when the containers answer SIGTERM with 0. Evictions do not.
  if (cause && cause !== CAUSES.shutdown) return 'Failed';
  return containers.every(({ state }) => state?.terminated?.exitCode === 0) ? 'Succeeded' : 'Failed';
}

/** The part of a pod's status that the kubelet owns. It holds back the cause of a stop until the pod is over. */
export function podStatus(facts: PodFacts): V1PodStatus {
  const { containers, isInitialized, isOver, podIP } = facts;
  const phase = phaseOf(facts);
  const cause = isOver ? facts.cause : undefined;
  const isReady = !isOver && containers.every(({ ready }) => ready);
  const whyNotReady = { Succeeded: 'PodCompleted', Failed: 'PodFailed' }[phase] ?? 'ContainersNotReady';
  const condition = (type: string, holds: boolean, whyNot: string): V1PodCondition =>
    holds ? { type, status: 'True' } : { type, status: 'False', reason: whyNot };
  const conditions = [
    condition('Initialized', isInitialized, 'ContainersNotInitialized'),
    condition('Ready', isReady, whyNotReady),
    condition('ContainersReady', isReady, whyNotReady),
  ];
  if (cause?.isDisruption) {
    conditions.push({
      type: 'DisruptionTarget',
      status: 'True',
      reason: 'TerminationByKubelet',
      message: cause.message,
    });
  }
  return {
    phase,
    reason: cause?.reason,
    message: cause?.message,
    observedGeneration: facts.generation,
    conditions,
    hostIP: HOST_IP,
    hostIPs: [{ ip: HOST_IP }],
    podIP,
    podIPs: [{ ip: podIP }],
    startTime: facts.startTime,
    initContainerStatuses: facts.initContainers,
    // By name, as a kubelet lists them, and not in the order of the spec.
    containerStatuses: containers.toSorted((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

/** What to write over the stored status: other controllers' conditions stay, and so does a terminal phase. */
export function mergeStatus(stored: V1PodStatus | undefined, ours: V1PodStatus, at: Date): V1PodStatus {
  const conditions = new Map(stored?.conditions?.map((condition) => [condition.type, condition]));
  for (const condition of ours.conditions ?? []) {
    const before = conditions.get(condition.type);
    const lastTransitionTime = before?.status === condition.status ? before.lastTransitionTime : at;
    conditions.set(condition.type, { ...condition, lastTransitionTime });
  }
  return { ...ours, phase: isTerminal(stored) ? stored?.phase : ours.phase, conditions: [...conditions.values()] };
}
