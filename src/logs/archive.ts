import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import type { Services } from '../activities/services.ts';
import type { PodRef } from '../dag/state.ts';
import { toMillis } from '../duration.ts';
import { hasStatus } from '../kubernetes/api.ts';
import { maskerFor } from '../kubernetes/secrets.ts';
import { ANNOTATIONS, LABELS } from '../labels.ts';
import { messageOf } from '../problems.ts';
import { isChunkName, keepLast, lastLines, listChunks, openStore } from './chunks.ts';
import type { LogLine } from './lines.ts';
import { containerOf, fetchPod, type LogSource, progressOf, readPodLog, SilenceError } from './pod-log.ts';
import { Recording } from './recording.ts';
import type { LogStore } from './store.ts';

const LIMITS = {
  /** A job that ends sooner costs one request, in `finish`. */
  headStartMs: 5000,
  /** Open streams. Drivers on their way out may take as many again. */
  streams: 200,
  /** Drivers with no stream take turns, one in this long, however many they are. */
  turnMs: 60_000,
  /** The shortest pause between two reads of one driver. */
  againMs: 10_000,
  /** Time for a dying driver's stream to deliver its last lines, which the kubelet may not serve twice. */
  drainMs: 1500,
  finishing: 100,
  finishMs: 30_000,
  tailMs: 8000,
  tailLength: 32 * 1024,
};

interface Subject {
  pod: PodRef;
  object: V1Pod | undefined;
}

interface Driver extends Subject {
  object: V1Pod;
  source?: Promise<LogSource> | undefined;
  recording?: Recording;
  dueAt: number;
  /** Its next stream does not wait for a turn: it is the first, the last one broke, or the pod has begun to leave. */
  isOwed: boolean;
  isLeaving: boolean;
  read?: { isStream: boolean; stop: AbortController; done: Promise<void> } | undefined;
}

/** Archives drivers' logs. Only `prune` ever throws: a log is never worth a job's outcome. */
export class LogArchiver {
  /** In the order of their turns. */
  private readonly drivers = new Map<string, Driver>();
  private readonly limits: typeof LIMITS;
  private readonly finishing: ReturnType<typeof pLimit>;
  private readonly timer: NodeJS.Timeout;
  private store: Promise<LogStore> | undefined;
  private streams = 0;
  private lastTurnAt = Date.now();

  constructor(
    private readonly services: Pick<Services, 'project' | 'clusters' | 'logger'>,
    limits: Partial<typeof LIMITS> = {},
  ) {
    this.limits = { ...LIMITS, ...limits };
    this.finishing = pLimit(this.limits.finishing);
    this.timer = setInterval(() => this.giveTurns(), Math.min(1000, this.limits.turnMs)).unref();
  }

  /** Starts to copy a running driver's log. Call it again when the pod is about to go, to have it read at once. */
  record(pod: PodRef, podObject: V1Pod): void {
    const driver = this.driverFor(pod, podObject);
    if (driver.isLeaving || !isLeaving(podObject)) return;
    Object.assign(driver, { isLeaving: true, isOwed: true, dueAt: 0 });
    if (!driver.read && this.hasStreamFor(driver)) this.startRead(driver, true);
  }

  /** Copies what is left, before the pod is let go. */
  async finish(pod: PodRef, podObject: V1Pod | undefined): Promise<void> {
    const progress = progressOf(pod, podObject);
    const isReadable = podObject?.spec?.nodeName && (progress === 'running' || progress === 'ended');
    const driver = isReadable ? this.driverFor(pod, podObject) : this.drivers.get(pod.appId);
    if (!driver) return;
    this.drivers.delete(pod.appId);
    await this.bounded(driver, this.limits.finishMs, async (signal) => {
      await this.endRead(driver, !isReadable || isLeaving(podObject));
      await this.finishing(async () => {
        const recording = await this.recordingOf(driver);
        if ((await recording.resume(signal)) || !isReadable) return;
        const source = await this.sourceOf(driver);
        const copy = () => recording.copy(source, { hasEnded: progress === 'ended', signal });
        await copy().catch(async (error: unknown) => {
          // A kubelet that is unreachable is not worth a second wait, but a busy API server is.
          if (!hasStatus(error, 401, 429, 503)) throw error;
          await sleep(error.retryAfterMs ?? 500, undefined, { signal });
          await copy();
        });
      });
    });
  }

  /** The masked end of the log: from the node, or else from what was recorded. Empty when there is neither. */
  async tail(pod: PodRef, podObject: V1Pod | undefined, lines: number): Promise<string> {
    const { tailMs, tailLength } = this.limits;
    const fromNode = async (signal: AbortSignal) => {
      const progress = progressOf(pod, podObject);
      if (!podObject?.spec?.nodeName || progress === 'gone' || progress === 'waiting') return [];
      const source = await this.sourceOf(this.driverFor(pod, podObject));
      let kept: LogLine[] = [];
      for await (const batch of readPodLog(source, { tailLines: lines, hasEnded: progress === 'ended', signal })) {
        kept = keepLast(kept, batch, lines);
      }
      return kept;
    };
    const fromStore = async (signal: AbortSignal) => {
      await this.drivers.get(pod.appId)?.recording?.save(signal);
      const store = await this.openedStore();
      return lastLines(store, pod.appId, await listChunks(store, pod.appId, signal), lines, signal);
    };
    const subject = { pod, object: podObject };
    let found = await this.bounded(subject, tailMs, fromNode);
    if (!found?.length) found = await this.bounded(subject, tailMs, fromStore);
    return (found ?? [])
      .map(({ text }) => text)
      .join('\n')
      .slice(-tailLength);
  }

  /** Deletes what is older than the config's `logs.keep`. */
  async prune(): Promise<void> {
    const keepMs = toMillis(this.services.project.config.logs?.keep ?? '30d');
    await (await this.openedStore()).prune(Date.now() - keepMs, isChunkName);
  }

  /** Saves what has been read. The next worker goes on from there. */
  async close(): Promise<void> {
    clearInterval(this.timer);
    const drivers = [...this.drivers.values()];
    this.drivers.clear();
    const { tailMs } = this.limits;
    await Promise.all(drivers.map((driver) => this.bounded(driver, tailMs, () => this.endRead(driver, false))));
    (await this.store?.catch(() => undefined))?.close();
  }

  private driverFor(pod: PodRef, object: V1Pod): Driver {
    const dueAt = Date.now() + this.limits.headStartMs;
    const driver = this.drivers.get(pod.appId) ?? { pod, object, dueAt, isOwed: true, isLeaving: false };
    this.drivers.set(pod.appId, Object.assign(driver, { object }));
    return driver;
  }

  private hasStreamFor({ isLeaving }: Driver): boolean {
    return this.streams < this.limits.streams * (isLeaving ? 2 : 1);
  }

  private giveTurns(): void {
    const now = Date.now();
    let next: Driver | undefined;
    for (const driver of this.drivers.values()) {
      if (driver.read || driver.dueAt > now) continue;
      if (driver.isOwed && this.hasStreamFor(driver)) this.startRead(driver, true);
      else if (!next || (driver.isLeaving && driver.isOwed && !(next.isLeaving && next.isOwed))) next = driver;
    }
    if (!next || now - this.lastTurnAt < this.limits.turnMs) return;
    this.lastTurnAt = now;
    this.drivers.delete(next.pod.appId);
    this.drivers.set(next.pod.appId, next);
    this.startRead(next, this.hasStreamFor(next));
  }

  private startRead(driver: Driver, isStream: boolean): void {
    const stop = new AbortController();
    let hasBroken = false;
    driver.isOwed = false;
    if (isStream) this.streams++;
    const done = this.read(driver, isStream, stop.signal)
      .catch((error: unknown) => {
        // A stream that breaks or falls silent is routine, and is opened again.
        const isRoutine =
          stop.signal.aborted ||
          error instanceof SilenceError ||
          (error as NodeJS.ErrnoException).code === 'ECONNRESET';
        hasBroken = !(error instanceof SilenceError);
        if (!isRoutine) this.warn(driver, error);
      })
      .finally(() => {
        if (isStream) this.streams--;
        Object.assign(driver, { read: undefined, dueAt: driver.isOwed ? 0 : Date.now() + this.limits.againMs });
        driver.isOwed ||= isStream && hasBroken;
      });
    driver.read = { isStream, stop, done };
  }

  private async read(driver: Driver, follow: boolean, signal: AbortSignal): Promise<void> {
    const { pod } = driver;
    const { api } = await this.services.clusters.get(pod.cluster);
    const forget = () => this.drivers.get(pod.appId) === driver && this.drivers.delete(pod.appId);
    // Every attempt of a stage has the same pod name, and another worker may have finished this one.
    const look = async () => progressOf(pod, await fetchPod(api, pod, signal));
    const confirm = async () => {
      const isOurs = (await look()) !== 'gone';
      if (!isOurs) forget();
      return isOurs;
    };
    try {
      const recording = await this.recordingOf(driver);
      if (await recording.resume(signal)) forget();
      else await recording.copy(await this.sourceOf(driver), { follow, signal, confirm });
    } catch (error) {
      if (signal.aborted || (await look()) === 'running') throw error;
      forget();
    }
  }

  private async endRead({ read }: Driver, shouldDrain: boolean): Promise<void> {
    if (!read) return;
    if (shouldDrain && read.isStream) await Promise.race([read.done, sleep(this.limits.drainMs)]);
    read.stop.abort();
    await read.done;
  }

  /** Throws when the pod's Secrets cannot be read, and then no text is kept. */
  private sourceOf(driver: Driver): Promise<LogSource> {
    const { pod, object } = driver;
    driver.source ??= this.services.clusters
      .get(pod.cluster)
      .then(async ({ api }) => ({ api, pod, container: containerOf(object), mask: await maskerFor(api, object) }))
      .catch((error: unknown) => {
        driver.source = undefined;
        throw error;
      });
    return driver.source;
  }

  private async recordingOf(driver: Driver): Promise<Recording> {
    const store = await this.openedStore();
    driver.recording ??= new Recording(store, driver.pod.appId);
    return driver.recording;
  }

  private openedStore(): Promise<LogStore> {
    this.store ??= openStore(this.services.project);
    return this.store;
  }

  /** Undefined when the work fails or takes too long. */
  private async bounded<T>(subject: Subject, millis: number, work: (signal: AbortSignal) => Promise<T>) {
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), millis);
    const tooLate = once(limit.signal, 'abort').then(() => Promise.reject(new Error(`timed out after ${millis} ms`)));
    try {
      return await Promise.race([tooLate, work(limit.signal)]);
    } catch (error) {
      return void this.warn(subject, error);
    } finally {
      clearTimeout(timer);
    }
  }

  private warn({ pod: { name, appId }, object }: Subject, error: unknown): void {
    const { labels = {}, annotations = {} } = object?.metadata ?? {};
    const owner = { dag: labels[LABELS.dag], run: annotations[ANNOTATIONS.workflowId], stage: labels[LABELS.stage] };
    this.services.logger.warn(
      { ...owner, pod: name, appId, reason: messageOf(error) },
      'cannot read or archive a driver log',
    );
  }
}

const isLeaving = ({ metadata, status }: V1Pod): boolean =>
  Boolean(metadata?.deletionTimestamp) ||
  (status?.conditions ?? []).some(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
