import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../src/problems.ts';

/** A worker's background work. Every worker does all of it, so each chore is safe to do twice at once. */
export class Chores {
  private readonly stopped = new AbortController();

  constructor(private readonly logger: Logger) {}

  every(intervalMs: number, name: string, chore: () => Promise<unknown>): void {
    void this.repeat(intervalMs, name, chore, false);
  }

  /** Tries until it has succeeded once. */
  once(name: string, chore: () => Promise<unknown>): void {
    void this.repeat(10_000, name, chore, true);
  }

  stop(): void {
    this.stopped.abort();
  }

  private async repeat(
    intervalMs: number,
    name: string,
    chore: () => Promise<unknown>,
    untilDone: boolean,
  ): Promise<void> {
    const { signal } = this.stopped;
    while (!signal.aborted) {
      try {
        await chore();
        if (untilDone) return;
      } catch (error) {
        if (!signal.aborted) this.logger.warn(`cannot ${name}, and will try again: ${messageOf(error)}`);
      }
      await sleep(intervalMs * (0.8 + Math.random() * 0.2), undefined, { signal }).catch(() => {});
    }
  }
}
