import { IANAZone } from 'luxon';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const judged = new Map<string, boolean>([['UTC', true]]);

/** JavaScript also takes offsets, abbreviations and any case, but Temporal and the JVM do not. */
export function isZoneName(name: string): boolean {
  const judge = () => {
    if (!/^[A-Z][A-Za-z]+(\/[A-Z][\w+-]*)+$/.test(name) || !IANAZone.create(name).isValid) return false;
    const spelt = new Intl.DateTimeFormat('en-US', { timeZone: name }).resolvedOptions().timeZone;
    return spelt === name || spelt.toLowerCase() !== name.toLowerCase();
  };
  const isValid = judged.get(name) ?? judge();
  judged.set(name, isValid);
  return isValid;
}

// A "wall" time is what the zone's clocks show, written as if it were UTC. A "day" is the wall time of a midnight.
export const offsetAt = (zone: string, time: number): number =>
  zone === 'UTC' ? 0 : IANAZone.create(zone).offset(time) * MINUTE;
export const wallOf = (zone: string, time: number): number => time + offsetAt(zone, time);
export const dayOf = (zone: string, time: number): number => Math.floor(wallOf(zone, time) / DAY) * DAY;

/** The first minute of the new offset, given one time on each side of a change. */
function changeBetween(zone: string, before: number, after: number): number {
  const old = offsetAt(zone, before);
  let [low, high] = [before, after];
  while (high - low > MINUTE) {
    const middle = low + Math.floor((high - low) / 2 / MINUTE + 0.5) * MINUTE;
    if (offsetAt(zone, middle) === old) low = middle;
    else high = middle;
  }
  return high;
}

/** When the clocks show these wall times of one day. With `everyHour`, as often as they do; otherwise exactly once. */
export function timesOf(zone: string, day: number, walls: number[], everyHour: boolean): number[] {
  const [before, after] = [offsetAt(zone, day - DAY), offsetAt(zone, day + 2 * DAY)];
  if (before === after) return walls.map((wall) => wall - before);
  const change = changeBetween(zone, day - DAY, day + 2 * DAY);
  // Greenland's gap ends at midnight, where "just after" would be another date.
  const standIn = [change, change - MINUTE].filter((time) => dayOf(zone, time) === day).slice(0, 1);
  const times = walls.flatMap((wall) => {
    const shown = [
      ...(wall - before < change ? [wall - before] : []),
      ...(wall - after >= change ? [wall - after] : []),
    ];
    if (everyHour) return shown;
    return shown.length > 0 ? shown.slice(0, 1) : standIn;
  });
  return [...new Set(times)].sort((a, b) => a - b);
}

/** At `at`, the zone's clocks move forward by `shift` milliseconds, or back when it is negative. */
export interface ClockChange {
  at: number;
  shift: number;
}

export function clockChanges(zone: string, from: number, to: number): ClockChange[] {
  const step = 7 * DAY;
  const changes: ClockChange[] = [];
  for (let time = from; time < to; time += step) {
    const shift = offsetAt(zone, time + step) - offsetAt(zone, time);
    if (shift !== 0) changes.push({ at: changeBetween(zone, time, time + step), shift });
  }
  return changes;
}
