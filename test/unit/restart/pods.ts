/** Seconds after an arbitrary start, as Kubernetes writes times. */
export const at = (seconds: number) => new Date(Date.UTC(2027, 0, 1, 0, 0, seconds)).toISOString();

interface PodFacts {
  exit?: number;
  exitReason?: string;
  finishedAt?: number;
  /** Null for a pod with no container statuses. */
  state?: object | null;
  phase?: string;
  reason?: string;
  message?: string;
  disruption?: [reason: string, at: number];
  /** When the deletion was asked for, and its grace. */
  deleted?: [at: number, grace: number];
  generations?: [current: number, observed: number];
  sidecar?: object;
  nodeName?: string | null;
  conditions?: object[];
}

export function pod({
  exit,
  exitReason,
  finishedAt = 100,
  state,
  phase,
  reason,
  message,
  disruption,
  deleted,
  generations,
  sidecar,
  nodeName = 'n1',
  conditions = [],
}: PodFacts): any {
  const own =
    state ??
    (exit === undefined
      ? { running: { startedAt: at(0) } }
      : { terminated: { exitCode: exit, reason: exitReason, finishedAt: at(finishedAt) } });
  return {
    metadata: {
      labels: { 'spark-role': 'driver' },
      annotations: { 'sparkdag.io/container': 'spark' },
      generation: generations?.[0],
      ...(deleted && { deletionTimestamp: at(deleted[0] + deleted[1]), deletionGracePeriodSeconds: deleted[1] }),
    },
    spec: { nodeName: nodeName ?? undefined },
    status: {
      phase: phase ?? (exit === undefined || sidecar ? 'Running' : exit ? 'Failed' : 'Succeeded'),
      reason,
      message,
      observedGeneration: generations?.[1],
      conditions: [
        ...conditions,
        ...(disruption
          ? [{ type: 'DisruptionTarget', status: 'True', reason: disruption[0], lastTransitionTime: at(disruption[1]) }]
          : []),
      ],
      containerStatuses:
        state === null
          ? undefined
          : [...(sidecar ? [{ name: 'istio-proxy', state: sidecar }] : []), { name: 'spark', state: own }],
    },
  };
}
