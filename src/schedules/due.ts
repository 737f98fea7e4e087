import type { Dag } from '../dag/define.ts';
import { calendarOf } from '../dag/identity.ts';
import { type Calendar, deadlineAfter, latestTick, tickBefore } from '../dag/ticks.ts';
import { DAY, MINUTE } from '../dag/zone.ts';
import { catchUpOf, startOf } from './declared.ts';

/** How long Temporal has to start a tick's run before it counts as skipped. */
const GRACE_MS = 5 * MINUTE;
/** Past this, a tick with no run may be from a pause that has since ended, or may still be caught up. */
const FRESH_MS = 15 * MINUTE;
const LONGEST_OUTAGE_MS = 7 * DAY;
/** An outage of a frequent schedule is one trouble, and not hundreds. */
const TICKS_PER_LOOK = 3;

/** A tick that should have a run by now. */
export type Due = { dag: Dag; tick: number } & (
  | { why: 'fresh' }
  /** Temporal will no longer catch it up. */
  | { why: 'expired' }
  | { why: 'deadline'; stages: string[]; readyBy: string }
);

/** The newest ticks after `from` and up to `to`. */
function newestTicks(calendar: Calendar, from: number, to: number): number[] {
  const ticks: number[] = [];
  let tick = latestTick(calendar, to);
  for (; tick > from && ticks.length < TICKS_PER_LOOK; tick = tickBefore(calendar, tick)) ticks.push(tick);
  return ticks;
}

/** What has fallen due between the last look, `since` (0 for none), and `now`. */
export function dueBetween(dag: Dag, since: number, now: number): Due[] {
  const calendar = calendarOf(dag);
  const passed = (delay: number, lookBack: number) =>
    newestTicks(calendar, Math.max(since, now - lookBack) - delay, now - delay);
  const due: Due[] = [
    ...passed(catchUpOf(dag) + GRACE_MS, LONGEST_OUTAGE_MS).map((tick) => ({ dag, tick, why: 'expired' as const })),
    ...passed(GRACE_MS, FRESH_MS).map((tick) => ({ dag, tick, why: 'fresh' as const })),
  ];
  for (const readyBy of new Set(dag.stages.flatMap(({ options }) => options.readyBy ?? []))) {
    const stages = dag.stages.filter(({ options }) => options.readyBy === readyBy).map(({ name }) => name);
    const from = Math.max(since, now - DAY);
    for (let at = deadlineAfter(calendar, from, readyBy); at <= now; at = deadlineAfter(calendar, at, readyBy)) {
      const tick = tickBefore(calendar, at);
      if (deadlineAfter(calendar, tick, readyBy) === at) due.push({ dag, tick, why: 'deadline', stages, readyBy });
    }
  }
  return due.filter(({ tick }) => tick >= startOf(dag));
}
