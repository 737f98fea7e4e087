import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';

/** Creates and releases each have this many at work, so that a wide fan-out neither floods the API server nor delays a stop. */
const CONCURRENT_WRITES = 16;
/** Longer than the way from one driver's end to the next one's open gate. */
const LULL_MS = 150;
const LONGEST_YIELD_MS = 10_000;

/** Shares a worker's requests to Kubernetes between starting drivers, which comes first, and cleaning up after them. */
export class Pacing {
  private readonly creating = pLimit(CONCURRENT_WRITES);
  private readonly releasing = pLimit(CONCURRENT_WRITES);
  private lastCreatedAt = 0;

  create<T>(work: () => Promise<T>): Promise<T> {
    return this.creating(work).finally(() => {
      this.lastCreatedAt = Date.now();
    });
  }

  /** A release that nothing waits for goes in the next lull. */
  async release<T>(canWait: boolean, work: () => Promise<T>): Promise<T> {
    const latest = Date.now() + LONGEST_YIELD_MS;
    for (let isBusy = canWait; isBusy && Date.now() < latest; ) {
      await sleep(LULL_MS);
      isBusy = this.creating.activeCount > 0 || Date.now() - this.lastCreatedAt < LULL_MS;
    }
    return this.releasing(work);
  }
}
