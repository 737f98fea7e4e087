import { messageOf } from '../problems.ts';
import { TimeoutError, within } from '../time-limit.ts';
import type { LogFiles, LogStore } from './store.ts';

/** The store's failure, as opposed to the node's. The log is still there to be copied later. */
export class StoreError extends Error {}

/** A worker's store. After a call has hung, others fail at once for a while, so that clean-ups do not queue behind it. */
export class GuardedStore implements LogFiles {
  /** Whether the latest write, or any call since, failed. */
  isDown = false;
  private opening: Promise<LogStore> | undefined;
  private hungAt = 0;

  constructor(
    private readonly open: () => Promise<LogStore>,
    private readonly callMs: number,
  ) {}

  async put(appId: string, name: string, text: string): Promise<void> {
    await this.call((store, signal) => store.put(appId, name, text, signal));
    this.isDown = false;
  }

  list(appId: string): Promise<string[]> {
    return this.call((store, signal) => store.list(appId, signal));
  }

  get(appId: string, name: string): Promise<string> {
    return this.call((store, signal) => store.get(appId, name, signal));
  }

  opened(): Promise<LogStore> {
    this.opening ??= this.open();
    return this.opening;
  }

  async close(): Promise<void> {
    (await this.opening?.catch(() => undefined))?.close();
  }

  private async call<T>(work: (store: LogStore, signal: AbortSignal) => Promise<T>): Promise<T> {
    if (Date.now() - this.hungAt < 4 * this.callMs) throw new StoreError('the log store does not answer');
    try {
      const store = await this.opened();
      return await within(this.callMs, (signal) => work(store, signal));
    } catch (error) {
      if (error instanceof TimeoutError) this.hungAt = Date.now();
      this.isDown = true;
      throw new StoreError(`the log store failed: ${messageOf(error)}`);
    }
  }
}
