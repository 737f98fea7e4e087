import { once } from 'node:events';

export class TimeoutError extends Error {}

/** Gives up on time even when the work ignores its signal, as a read from a hung file system does. */
export async function within<T>(millis: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), millis);
  try {
    return await Promise.race([once(limit.signal, 'abort') as Promise<never>, work(limit.signal)]).finally(() => {
      if (limit.signal.aborted) throw new TimeoutError(`timed out after ${millis} ms`);
    });
  } finally {
    clearTimeout(timer);
  }
}
