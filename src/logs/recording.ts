import pLimit from 'p-limit';
import { endOf, listChunks, nameOf } from './chunks.ts';
import { Cursor, formatLine, type Position, START } from './lines.ts';
import { type LogRequest, type LogSource, readPodLog } from './pod-log.ts';
import type { LogStore } from './store.ts';

const CHUNK_LENGTH = 512 * 1024;
/** The most that is lost when a worker and the driver's node die together. */
const SAVE_EVERY_MS = 10_000;

/** Copies one attempt's log to the store, from wherever the store's copy ends. */
export class Recording {
  private cursor: Cursor | undefined;
  private saved: Position = START;
  private unsaved: string[] = [];
  private unsavedLength = 0;
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly store: LogStore,
    private readonly appId: string,
  ) {}

  /** Catches up with what any worker has stored. True when that is the whole log. */
  async resume(signal?: AbortSignal): Promise<boolean> {
    await this.save(signal);
    const chunks = await listChunks(this.store, this.appId, signal);
    this.saved = endOf(chunks);
    this.cursor = new Cursor(this.saved);
    return chunks.some(({ isLast }) => isLast);
  }

  /** One request, after `resume`. What it has read is saved however it ends. */
  async copy(source: LogSource, request: LogRequest): Promise<void> {
    const cursor = this.cursor as Cursor;
    const isNew = cursor.filter();
    // A save that fails here keeps its lines, and the next one reports the failure.
    const timer = request.follow ? setInterval(() => this.save().catch(() => {}), SAVE_EVERY_MS) : undefined;
    let isWhole = false;
    try {
      for await (const batch of readPodLog(source, { ...request, after: cursor.position })) {
        const text = batch.filter(isNew).map(formatLine).join('');
        if (text) this.unsaved.push(text);
        this.unsavedLength += text.length;
        if (this.unsavedLength >= CHUNK_LENGTH) await this.save();
      }
      isWhole = request.hasEnded === true;
    } finally {
      clearInterval(timer);
      await this.save(undefined, isWhole);
    }
  }

  /** Lines stay in memory until the store has them. */
  save(signal?: AbortSignal, isLast = false): Promise<void> {
    return this.inTurn(async () => {
      const [count, length, to] = [this.unsaved.length, this.unsavedLength, this.cursor?.position];
      if (!to || (count === 0 && !isLast)) return;
      await this.store.put(this.appId, nameOf({ from: this.saved, to, isLast }), this.unsaved.join(''), signal);
      this.saved = to;
      this.unsaved.splice(0, count);
      this.unsavedLength -= length;
    });
  }
}
