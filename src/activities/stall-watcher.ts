import type { V1Pod } from '@kubernetes/client-node';
import { formatMillis } from '../duration.ts';
import type { NamespaceView } from '../kubernetes/namespace-view.ts';
import { latestWarning } from '../kubernetes/pods.ts';
import { maskerFor } from '../kubernetes/secrets.ts';
import type { Notice } from '../restart/causes.ts';
import { readableTail } from '../restart/log-evidence.ts';
import { isDeleting, mainStatus, type NodeState, timeOf } from '../restart/pod.ts';
import { assessPending, assessStarved, type Stall, timedOut } from '../restart/stall.ts';
import type { FollowRequest } from './contract.ts';
import { type PodServices, waitingFor } from './release.ts';

/** Enough for a PySpark failure with its Java stack, and the shutdown lines after it. */
const EVIDENCE_LINES = 600;
/** What clears up sooner than this is not worth a request or a notice. */
export const PATIENCE_MS = 10_000;
export const REPEAT_AFTER_MS = 60_000;

/** Gathers what it takes to tell whether a live pod is stuck, reading events and logs only when they are due. */
export class StallWatcher {
  private readonly startedAt = Date.now();
  private starvedSince: number;
  private logReadAt = Date.now();
  private readingSecrets: Promise<unknown> | undefined;
  private warning: { readAt: number; text: string | undefined } | undefined;

  constructor(
    private readonly services: PodServices,
    private readonly view: NamespaceView,
    private readonly request: FollowRequest,
  ) {
    this.starvedSince = this.since('no-executors');
  }

  readLog(pod: V1Pod): Promise<string> {
    return this.services.archiver.tail(this.request.pod, pod, EVIDENCE_LINES);
  }

  async assess(pod: V1Pod, node: NodeState): Promise<Stall> {
    const { pod: ref, limits, deadline, slowAfterMs } = this.request;
    const now = Date.now();
    const runningSince = timeOf(mainStatus(pod)?.state?.running?.startedAt);
    if (runningSince) {
      // Its Secrets are read now, before they can be rotated. A read of its log reports a failure.
      this.readingSecrets ??= maskerFor(this.view.cluster.api, pod).catch(() => {});
      this.services.archiver.record(ref, pod);
    }
    if (
      node === 'unreachable' &&
      (isDeleting(pod) || !pod.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'))
    ) {
      return { notice: waitingFor('The driver', pod, node) };
    }
    if (isDeleting(pod)) {
      const isOverdue = now > (timeOf(pod.metadata?.deletionTimestamp) ?? now) + PATIENCE_MS;
      return isOverdue ? { notice: waitingFor('The driver', pod, node) } : {};
    }
    if (deadline && now >= deadline)
      return {
        stop: { cause: 'stage-timeout', message: `The stage passed its limit of ${formatMillis(limits.stage ?? 0)}.` },
      };
    if (!runningSince) return this.assessStart(pod, now);

    if (limits.attempt && now - runningSince >= limits.attempt)
      return { stop: timedOut(limits.attempt, await this.readLog(pod)) };
    const starved = await this.assessExecutors(pod, runningSince, now);
    if (starved.stop || starved.notice || !slowAfterMs || now - runningSince < slowAfterMs) return starved;
    return {
      notice: {
        reason: 'slow',
        message: `It has run for more than ${formatMillis(slowAfterMs)}, far longer than usual.`,
      },
    };
  }

  private async assessStart(pod: V1Pod, now: number): Promise<Stall> {
    const { pod: ref, limits, notice } = this.request;
    const pendingMs = now - this.since('pending');
    // A missing volume shows only in events. Pods that wait for a node need none, and they may be thousands.
    const isDue =
      pendingMs >= Math.min(PATIENCE_MS, limits.start / 2) && now - (this.warning?.readAt ?? 0) > REPEAT_AFTER_MS;
    if (pod.spec?.nodeName && isDue)
      this.warning = { readAt: now, text: await latestWarning(this.view.cluster.api, ref) };
    const stall = assessPending(pod, pendingMs, limits.start, this.warning?.text);
    return notice?.reason === 'pending' ? { notice, ...stall } : stall;
  }

  private async assessExecutors(pod: V1Pod, runningSince: number, now: number): Promise<Stall> {
    const { pod: ref, limits, notice } = this.request;
    const executors = this.view.executorsOf(ref.appId);
    if (pod.metadata?.labels?.['spark-role'] !== 'driver') return {};
    if (!executors) return notice?.reason === 'no-executors' ? { notice } : {};
    if (executors.some(({ status }) => status?.phase === 'Running')) {
      this.starvedSince = now;
      return {};
    }
    const starvedMs = now - Math.max(this.starvedSince, runningSince);
    const isLogDue = starvedMs >= limits.executors && now - this.logReadAt >= limits.executors;
    if (isLogDue) this.logReadAt = now;
    const log = isLogDue ? await this.readLog(pod) : undefined;
    const pending = executors.find(({ status }) => status?.phase === 'Pending');
    const stall = assessStarved(pending, starvedMs, limits.executors, log);
    if (stall.stop && log) stall.stop.logTail = readableTail(log);
    // Spark replaces executors that do not start, so a moment with none pending is not news.
    return !isLogDue && (notice?.reason === 'not-exiting' || notice?.reason === 'no-executors')
      ? { notice, ...stall }
      : stall;
  }

  /** When the present state began: the workflow remembers that across followers. */
  private since(reason: Notice['reason']): number {
    return this.request.notice?.reason === reason ? this.request.notice.since : this.startedAt;
  }
}
