import type { V1Pod } from '@kubernetes/client-node';
import { cancellationSignal } from '@temporalio/activity';
import { timingOf } from '../config/timing.ts';
import { problemsOf } from '../dag/zod-problems.ts';
import { formatMillis } from '../duration.ts';
import { KubeError } from '../kubernetes/api.ts';
import type { NamespaceView } from '../kubernetes/namespace-view.ts';
import { latestWarning, openGate, readPod } from '../kubernetes/pods.ts';
import { readReceipt } from '../kubernetes/receipts.ts';
import { formatProblem, messageOf } from '../problems.ts';
import type { Notice, Verdict } from '../restart/causes.ts';
import { readableTail } from '../restart/log-evidence.ts';
import {
  deletionRequestedAt,
  isDeleting,
  isGated,
  isHeld,
  isProvenDead,
  isStillReporting,
  mainStatus,
  type NodeState,
  timeOf,
} from '../restart/pod.ts';
import { assessPending, assessStarved, type Stall, timedOut } from '../restart/stall.ts';
import { judge } from '../restart/verdict.ts';
import type { FollowReply, FollowRequest, Outcome } from './contract.ts';
import { definitionOf, verdictFrom } from './definitions.ts';
import { evidenceOf, resultOf } from './outcome.ts';
import { type PodServices, waitingFor } from './release.ts';

/** Enough for a PySpark failure with its Java stack, and the shutdown lines after it. */
const EVIDENCE_LINES = 600;
/** What clears up sooner than this is not worth a request or a notice. */
const PATIENCE_MS = 10_000;
const REPEAT_AFTER_MS = 60_000;
const SUPERSEDED: Verdict = {
  cause: 'superseded',
  message: 'The run was reset or resumed after this pod had been taken.',
};

/** Opens the pod's gate, and returns when the pod is dead or there is something that the workflow should know. */
export async function followPod(services: PodServices, request: FollowRequest): Promise<FollowReply> {
  return new Follower(services, await services.views.of(request.pod), request).follow();
}

class Follower {
  private pod: V1Pod | undefined;
  private isGone = false;
  private isOpened = false;
  /** The kubelet's final delete erases this from the pod. */
  private stopRequestedAt: number | undefined;
  private readonly startedAt = Date.now();
  private failingSince: number | undefined;
  private starvedSince: number;
  private logReadAt = Date.now();
  private warning: { readAt: number; text: string | undefined } | undefined;

  constructor(
    private readonly services: PodServices,
    private readonly view: NamespaceView,
    private readonly request: FollowRequest,
  ) {
    this.starvedSince = this.since('no-executors');
    this.see(view.pods.get(request.pod.uid));
  }

  async follow(): Promise<FollowReply> {
    const signal = cancellationSignal();
    let wake = () => {};
    const stopListening = this.view.listen(this.request.pod.uid, (pod, deleted) => {
      this.see(pod);
      this.isGone ||= Boolean(deleted);
      wake();
    });
    const ticker = setInterval(() => wake(), Math.min(5000, timingOf(this.services.project.config).heartbeatMs / 12));
    signal.addEventListener('abort', () => wake());
    try {
      for (;;) {
        // The job is left running: another worker, or the reaper, takes it from here.
        signal.throwIfAborted();
        const changed = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const reply = await this.tryToLook();
        if (reply) return reply;
        await changed;
      }
    } finally {
      clearInterval(ticker);
      stopListening();
    }
  }

  private get api() {
    return this.view.cluster.api;
  }

  private see(pod: V1Pod | undefined): void {
    this.pod = pod ?? this.pod;
    this.stopRequestedAt ??= pod && deletionRequestedAt(pod);
  }

  /** When the present state began: the workflow remembers that across followers. */
  private since(reason: Notice['reason']): number {
    return this.request.notice?.reason === reason ? this.request.notice.since : this.startedAt;
  }

  private async look(): Promise<FollowReply | undefined> {
    const { pod: ref, isStopping, isInherited } = this.request;
    if (!this.isOpened && !isStopping && (!this.pod || isGated(this.pod))) {
      const opened = await openGate(this.api, ref);
      this.isOpened = true;
      if (!this.pod || isGated(this.pod)) this.see(opened);
    }
    const { pods, lastError } = this.view;
    if (!pods.isCurrent && lastError && this.pod && !isProvenDead(this.pod, 'unknown')) throw lastError;

    // A success needs no second look. Anything else may rest on a watch that is behind.
    let node = await this.view.nodes.state(this.pod?.spec?.nodeName);
    const isLate = !this.view.pods.get(ref.uid) && Date.now() - this.startedAt > PATIENCE_MS;
    if (
      !this.pod ||
      this.isGone ||
      isLate ||
      (isProvenDead(this.pod, node) && !mainStatus(this.pod)?.state?.terminated)
    ) {
      const fresh = await readPod(this.api, ref);
      this.see(fresh);
      this.isGone = !fresh;
      node = await this.view.nodes.state(this.pod?.spec?.nodeName);
    }

    const { pod } = this;
    if (this.isGone && !(pod && mainStatus(pod)?.state?.terminated && !isInherited)) return this.vanished(node);
    if (!pod) return undefined;
    if (isInherited && !isHeld(pod) && isProvenDead(pod, node)) return this.vanished(node);
    if (isProvenDead(pod, node))
      return !this.isGone && isStillReporting(pod, node, Date.now()) ? undefined : this.outcome(pod, node);
    // Had the reaper taken the pod while no execution claimed it, that would show by now.
    const hasOutlastedReaper = Date.now() - this.startedAt > timingOf(this.services.project.config).reapMs;
    if (isInherited && hasOutlastedReaper && !isDeleting(pod)) return { isAdopted: true };
    const { stop, notice } = await this.assess(pod, node);
    return stop && !isStopping ? { stop } : this.news(notice);
  }

  private async vanished(node: NodeState): Promise<Outcome> {
    const result = await readReceipt(this.view, this.request.pod.uid);
    if (result !== undefined) return this.success(result);
    if (this.request.isInherited) return { verdict: SUPERSEDED };
    // Its last state may be old, so even a dead node does not show that it had not finished first.
    const where = node === 'gone' ? ' Its node is gone too.' : '';
    return {
      verdict: {
        cause: 'unknown',
        message: `Its pod is gone and left no outcome: someone removed its finalizer.${where}`,
      },
    };
  }

  private async outcome(pod: V1Pod, node: NodeState): Promise<Outcome> {
    const evidence = await evidenceOf(this.api, pod, node, this.stopRequestedAt);
    const { cause } = judge(evidence);
    if (cause === 'succeeded') return this.success(await resultOf(this.api, pod));
    if (cause === 'pod-deleted' && this.request.isInherited) return { verdict: SUPERSEDED };
    return { verdict: judge({ ...evidence, log: await this.readLog(pod) }) };
  }

  private async success(result: string): Promise<Outcome> {
    const verdict: Verdict = { cause: 'succeeded', message: 'It exited 0.' };
    if (this.request.run.submitted) return { verdict };
    // A deploy that has broken or removed the stage does not undo its success.
    const schema = await definitionOf(this.services, this.request).then(
      ({ stage }) => stage.options.output,
      () => undefined,
    );
    let output: Outcome['output'];
    try {
      output = result ? JSON.parse(result) : undefined;
    } catch (error) {
      if (schema)
        return {
          verdict: verdictFrom(
            'bad-output',
            `It exited 0, but its result is not JSON of at most 4 KiB: ${messageOf(error)}`,
          ),
        };
    }
    const problems = schema ? problemsOf(schema, output, 'output') : [];
    if (problems.length > 0)
      return { verdict: verdictFrom('bad-output', `It exited 0, but ${problems.map(formatProblem).join('; ')}`) };
    return { verdict, output: schema ? (schema.parse(output) as Outcome['output']) : output };
  }

  private async assess(pod: V1Pod, node: NodeState): Promise<Stall> {
    const { pod: ref, limits, deadline, slowAfterMs } = this.request;
    const now = Date.now();
    const runningSince = timeOf(mainStatus(pod)?.state?.running?.startedAt);
    if (runningSince) this.services.archiver.record(ref, pod);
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
    if (pod.spec?.nodeName && isDue) this.warning = { readAt: now, text: await latestWarning(this.api, ref) };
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

  private readLog(pod: V1Pod): Promise<string> {
    return this.services.archiver.tail(this.request.pod, pod, EVIDENCE_LINES);
  }

  /** A failure to observe is never the job's failure, but after a while it is worth saying. */
  private async tryToLook(): Promise<FollowReply | undefined> {
    try {
      const reply = await this.look();
      this.failingSince = undefined;
      return reply;
    } catch (error) {
      if (!(error instanceof KubeError)) throw error;
      this.failingSince ??= Date.now();
      if (Date.now() - this.failingSince < PATIENCE_MS) return undefined;
      return this.news({ reason: 'api-unreachable', message: `The driver cannot be observed. ${error.message}` });
    }
  }

  /** Each return costs history, so a message that only changes its details is held back for a while. */
  private news(notice: Notice | undefined): FollowReply | undefined {
    const known = this.request.notice;
    const isReworded =
      notice && !known?.message.startsWith(notice.message) && Date.now() - this.startedAt > REPEAT_AFTER_MS;
    return notice?.reason !== known?.reason || isReworded
      ? { notice: notice ? { reason: notice.reason, message: notice.message } : null }
      : undefined;
  }
}
