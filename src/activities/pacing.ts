import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';

/** Each kind of write has this many at work, so that a wide fan-out neither floods the API server nor delays a stop. */
const CONCURRENT_WRITES = 16;
/** Longer than the way from one driver's end to the next one's open gate. */
const LULL_MS = 150;
const LONGEST_YIELD_MS = 10_000;

/** Shares a worker's requests to Kubernetes between starting drivers, which comes first, and cleaning up after them. */
export class Pacing {
  private readonly creating = pLimit(CONCURRENT_WRITES);
  private readonly releasing = pLimit(CONCURRENT_WRITES);
  private readonly tidying = pLimit(CONCURRENT_WRITES);
  private lastCreatedAt = 0;

  create<T>(work: () => Promise<T>): Promise<T> {
    return this.creating(work).finally(() => {
      this.lastCreatedAt = Date.now();
    });
  }

  /** Releases that nothing waits for go in the next lull, in a queue of their own. */
  async release<Pod, T>(pods: Pod[], canWait: boolean, work: (pod: Pod) => Promise<T>): Promise<T[]> {
    const latest = Date.now() + LONGEST_YIELD_MS;
    for (let isBusy = canWait; isBusy && Date.now() < latest; ) {
      await sleep(LULL_MS);
      isBusy = this.creating.activeCount > 0 || Date.now() - this.lastCreatedAt < LULL_MS;
    }
    const queue = canWait ? this.tidying : this.releasing;
    return Promise.all(pods.map((pod) => queue(work, pod)));
  }
}
