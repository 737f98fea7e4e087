import type { Json } from './plan.ts';

/** How a date's run ended. `unfinished`: the backfill was cancelled before the date had an outcome. */
type DateStatus = 'pending' | 'running' | 'succeeded' | 'failed' | 'cancelled' | 'unfinished';

/** Where one tick of a backfill stands. */
export interface BackfillDate {
  /** An ISO time in UTC. */
  tick: string;
  /** The workflow id of its run. */
  id: string;
  status: DateStatus;
  /** Why it did not succeed. */
  message?: string;
}

export interface BackfillInput {
  dag: string;
  params: Record<string, Json>;
  /** How many dates may be active at once. */
  parallel: number;
  /** Run every date from scratch, even one that succeeded. */
  rerun: boolean;
  /** In the order in which they start. */
  dates: BackfillDate[];
  heartbeatMs: number;
  /** When the backfill began, in epoch milliseconds. Set as it continues as new. */
  since?: number;
}

/** One date of a backfill, as its activities get it. */
export type DateRequest = Pick<BackfillInput, 'dag' | 'params' | 'parallel' | 'rerun'> &
  Pick<BackfillDate, 'tick' | 'id'> & { since: number };

export type DateOutcome = Pick<BackfillDate, 'status' | 'message'>;

/** Returns the dates. They are also the result, and the first detail of a failure. */
export const BACKFILL_QUERY = 'dates';

export const MAX_BACKFILL_PARALLEL = 100;

/** Such as `3 succeeded, 1 running, 8 pending`. */
export function tally(words: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${count} ${word}`).join(', ');
}
