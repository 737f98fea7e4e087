import type { V1Pod } from '@kubernetes/client-node';
import type { PodRef } from '../dag/state.ts';
import { corePath, type KubeApi } from '../kubernetes/api.ts';
import { ANNOTATIONS } from '../labels.ts';
import { type LogLine, type Position, parseLine, START } from './lines.ts';

const LONGEST_LINE = 64 * 1024;
/** A long line is masked before it is cut, with this much beyond the cut, so that no secret is cut in half. */
const MASKED_BEYOND = 16 * 1024;
const SILENCE_MS = 15_000;
/** Log rotation can stall a stream for good, so a silent one is opened again. */
const FOLLOWED_SILENCE_MS = 300_000;

export class SilenceError extends Error {}

/** What reading one pod's log takes. */
export interface LogSource {
  api: KubeApi;
  pod: PodRef;
  container: string | undefined;
  mask(text: string): string;
}

export interface LogRequest {
  /** The answer starts a little before this. */
  after?: Position;
  tailLines?: number;
  follow?: boolean;
  /** The container has ended, so a last line with no newline is whole. */
  hasEnded?: boolean;
  signal?: AbortSignal | undefined;
  /** Runs once the answer has begun. Nothing is read unless it returns true. */
  confirm?: () => Promise<boolean>;
}

export const containerOf = (pod: V1Pod): string | undefined =>
  pod.metadata?.annotations?.[ANNOTATIONS.container] ?? pod.spec?.containers[0]?.name;

/** Where the job's container stands. A pod of the same name with another UID is a later attempt's. */
export function progressOf(pod: PodRef, object: V1Pod | undefined): 'gone' | 'waiting' | 'running' | 'ended' {
  if (object?.metadata?.uid !== pod.uid) return 'gone';
  const { phase, containerStatuses } = object.status ?? {};
  const { state, lastState } = containerStatuses?.find(({ name }) => name === containerOf(object)) ?? {};
  if (state?.terminated || lastState?.terminated || phase === 'Succeeded' || phase === 'Failed') return 'ended';
  return state?.running ? 'running' : 'waiting';
}

export const fetchPod = (api: KubeApi, pod: PodRef, signal?: AbortSignal): Promise<V1Pod | undefined> =>
  api.get<V1Pod>(corePath(pod.namespace, 'pods', pod.name), { signal });

/** One request's masked lines, in batches as they arrive. It reads no faster than its caller. */
export async function* readPodLog(source: LogSource, request: LogRequest): AsyncGenerator<LogLine[]> {
  const { api, pod, container, mask } = source;
  const { after = START, tailLines, follow, signal } = request;
  const timeoutMs = follow ? FOLLOWED_SILENCE_MS : SILENCE_MS;
  const response = await api.stream(`${corePath(pod.namespace, 'pods', pod.name)}/log`, {
    query: { container, timestamps: true, follow, tailLines, sinceTime: sinceTime(after) },
    timeoutMs,
    signal,
  });
  const masked = (raw: string): LogLine[] => {
    const line = parseLine(raw.slice(0, LONGEST_LINE + MASKED_BEYOND));
    if (!line) return [];
    const text = mask(line.text);
    const kept = Math.min(LONGEST_LINE, Math.max(0, text.length - MASKED_BEYOND));
    return [{ time: line.time, text: raw.length < LONGEST_LINE + MASKED_BEYOND ? text : `${text.slice(0, kept)} […]` }];
  };
  // The socket's own limit would also count the time that a slow store or a pager takes over a batch.
  response.socket.setTimeout(0);
  const giveUp = () => response.destroy(new SilenceError('the kubelet fell silent'));
  let silence: NodeJS.Timeout | undefined;
  try {
    if (request.confirm && !(await request.confirm())) return;
    let rest = '';
    silence = setTimeout(giveUp, timeoutMs);
    for await (const chunk of response.setEncoding('utf8')) {
      clearTimeout(silence);
      const lines = (rest + chunk).split('\n');
      rest = (lines.pop() as string).slice(0, LONGEST_LINE + MASKED_BEYOND);
      if (lines.length > 0) yield lines.flatMap(masked);
      silence = setTimeout(giveUp, timeoutMs);
    }
    if (!rest || !request.hasEnded) return;
    // A kubelet that has removed the container says so in the body of a 200.
    if (!parseLine(rest)) throw new Error('the node no longer has the log');
    yield masked(rest);
  } finally {
    clearTimeout(silence);
    response.destroy();
  }
}

/** The API takes whole seconds. One more covers lines that were stamped out of order. */
function sinceTime({ time, count }: Position): string | undefined {
  return count === 0
    ? undefined
    : new Date(Date.parse(`${time.slice(0, 19)}Z`) - 1000).toISOString().replace('.000', '');
}
