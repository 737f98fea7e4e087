import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Node } from '@kubernetes/client-node';
import type { Clusters } from '../kubernetes/clusters.ts';
import { disruptionOf, isDeleting } from '../restart/pod.ts';
import { marksOf } from '../spark/steps/placement.ts';
import { within } from '../time-limit.ts';
import type { DriverLog } from './driver-log.ts';
import type { Limits } from './limits.ts';
import type { Position } from './lines.ts';

/** How likely a log is to vanish with its node. A driver may take a stream of its own need, or of a lower one. */
const NEED = { ordinary: 0, spot: 1, leaving: 2 };
const NODES_ASKED_A_TICK = 10;
/** A stream that breaks is routine, and is opened again. */
const BROKEN_STREAM = /^(ECONNRESET|ERR_HTTP2_|ERR_STREAM_PREMATURE_CLOSE)/;

interface Driver {
  log: DriverLog;
  need: number;
  dueAt: number;
  /** Reads in a row that brought no line. */
  idleReads: number;
  heard: Position;
  heardAt: number;
  /** `slot` is the need whose stream it holds. A single read has none. */
  read?: { slot: number | undefined; stop: AbortController; done: Promise<void> } | undefined;
}

/** Shares a worker's streams, and one more read now and then, between the drivers that run. */
export class LiveReads {
  /** In the order of their turns. */
  private readonly drivers = new Map<string, Driver>();
  private readonly freeStreams: number[];
  /** By cluster and node. Nodes are asked about only while drivers wait for streams. */
  private readonly isSpot = new Map<string, boolean>();
  private readonly timer: NodeJS.Timeout;
  private lastTurnAt = Date.now();

  constructor(
    private readonly clusters: Clusters,
    private readonly limits: Limits,
    private readonly warn: (log: DriverLog, error: unknown) => void,
  ) {
    this.freeStreams = [...limits.streams];
    this.timer = setInterval(() => this.tick(), Math.min(1000, limits.turnMs)).unref();
  }

  get(appId: string): DriverLog | undefined {
    return this.drivers.get(appId)?.log;
  }

  /** Call it again when the pod changes: one that has begun to leave is read at once. */
  follow(log: DriverLog): void {
    let driver = this.drivers.get(log.pod.appId);
    if (!driver) {
      const dueAt = Date.now() + this.limits.headStartMs;
      driver = { log, need: NEED.ordinary, dueAt, idleReads: 0, heard: log.recording.position, heardAt: dueAt };
      this.drivers.set(log.pod.appId, driver);
    }
    if (driver.need === NEED.leaving || !isLeaving(log)) return;
    Object.assign(driver, { need: NEED.leaving, dueAt: 0, idleReads: 0 });
    if (!driver.read) this.tryToStream(driver);
  }

  async end(log: DriverLog): Promise<void> {
    const { read } = this.drivers.get(log.pod.appId) ?? {};
    this.drivers.delete(log.pod.appId);
    if (read?.slot !== undefined && (!log.isReadable || isLeaving(log)))
      await Promise.race([read.done, sleep(this.limits.drainMs)]);
    await this.stop(read);
  }

  /** Saves what has been read. The next worker goes on from there. */
  async close(): Promise<void> {
    clearInterval(this.timer);
    const reads = [...this.drivers.values()].flatMap(({ read }) => read ?? []);
    this.drivers.clear();
    await Promise.all(reads.map((read) => this.stop(read)));
  }

  /** Reading the pod's Secrets cannot be aborted, so the wait is bounded. */
  private async stop(read: Driver['read']): Promise<void> {
    read?.stop.abort();
    if (read) await within(this.limits.storeCallMs, () => read.done).catch(() => {});
  }

  private tick(): void {
    const now = Date.now();
    const due = [...this.drivers.values()].filter((driver) =>
      driver.read ? this.isSilent(driver) : driver.dueAt <= now,
    );
    const waiting = due.filter(({ read }) => !read).sort((a, b) => b.need - a.need);
    const left = waiting.filter((driver) => !this.tryToStream(driver));
    this.findSpotNodes(left);
    if (now - this.lastTurnAt < this.limits.turnMs) return;
    const started = new Set(waiting.filter(({ read }) => read));
    const next = due.find((driver) => !started.has(driver));
    if (!next) return;
    this.lastTurnAt = now;
    this.drivers.delete(next.log.pod.appId);
    this.drivers.set(next.log.pod.appId, next);
    // A silent stream's slot goes to whoever needs it most, or has waited longest.
    if (next.read) next.read.stop.abort();
    else this.start(next, undefined);
  }

  private isSilent(driver: Driver): boolean {
    const { position } = driver.log.recording;
    if (position !== driver.heard) Object.assign(driver, { heard: position, heardAt: Date.now() });
    return Date.now() - driver.heardAt >= this.limits.silenceMs;
  }

  private findSpotNodes(waiting: Driver[]): void {
    if (waiting.length === 0) this.isSpot.clear();
    const mostKnown = this.isSpot.size + NODES_ASKED_A_TICK;
    for (const driver of waiting.filter(({ need }) => need === NEED.ordinary)) {
      const [cluster, node] = [driver.log.pod.cluster, driver.log.object?.spec?.nodeName ?? ''];
      const key = `${cluster}/${node}`;
      if (this.isSpot.get(key)) driver.need = NEED.spot;
      if (this.isSpot.has(key) || this.isSpot.size >= mostKnown) continue;
      this.isSpot.set(key, false);
      // A worker may not be allowed to read nodes.
      this.isSpotNode(cluster, node).then(
        (isSpot) => this.isSpot.set(key, isSpot),
        () => {},
      );
    }
  }

  private async isSpotNode(cluster: string, name: string): Promise<boolean> {
    const { api, options } = await this.clusters.get(cluster);
    const node = await api.get<V1Node>(`/api/v1/nodes/${encodeURIComponent(name)}`);
    return Object.entries(marksOf(options.spot).labels).some(([key, value]) => node?.metadata?.labels?.[key] === value);
  }

  private tryToStream(driver: Driver): boolean {
    const slot = this.freeStreams.findLastIndex((free, need) => free > 0 && need <= driver.need);
    if (slot >= 0) this.start(driver, slot);
    return slot >= 0;
  }

  private start(driver: Driver, slot: number | undefined): void {
    const { againMs, silenceMs } = this.limits;
    const stop = new AbortController();
    const before = driver.log.recording.position.time;
    const changeFree = (by: number) => {
      if (slot !== undefined) this.freeStreams[slot] = (this.freeStreams[slot] ?? 0) + by;
    };
    changeFree(-1);
    const done = this.read(driver, slot !== undefined, stop.signal)
      .catch((error: NodeJS.ErrnoException) => {
        if (!stop.signal.aborted && !BROKEN_STREAM.test(error.code ?? '')) this.warn(driver.log, error);
      })
      .finally(() => {
        changeFree(1);
        driver.read = undefined;
        // After a turn, it takes the first stream that is free.
        if (stop.signal.aborted || slot === undefined) return;
        driver.idleReads = driver.log.recording.position.time === before ? driver.idleReads + 1 : 0;
        driver.dueAt = Date.now() + Math.min(silenceMs, againMs * 2 ** Math.min(10, driver.idleReads));
      });
    Object.assign(driver, { read: { slot, stop, done }, heardAt: Date.now() });
  }

  private async read(driver: Driver, follow: boolean, signal: AbortSignal): Promise<void> {
    const { log } = driver;
    const { recording } = log;
    // Another worker may be the one to let go of this pod.
    let isOver = false;
    const confirm = async () => {
      const progress = await log.look(signal);
      isOver = progress !== 'running';
      return progress !== 'gone';
    };
    try {
      await recording.resume().catch((error: unknown) => {
        // Its last words can wait for the store in memory, but not on its node.
        if (driver.need !== NEED.leaving) throw error;
      });
      if (!recording.isWhole) await recording.copy(await log.source(), { follow, signal, confirm });
    } catch (error) {
      if (!signal.aborted) await confirm();
      if (!isOver) throw error;
    } finally {
      const isDone = (isOver || recording.isWhole) && recording.unsavedLength === 0;
      if (isDone && this.drivers.get(log.pod.appId) === driver) this.drivers.delete(log.pod.appId);
    }
  }
}

const isLeaving = ({ object = {} }: DriverLog): boolean => isDeleting(object) || disruptionOf(object) !== undefined;
