import { DateTime } from 'luxon';
import { z } from 'zod';
import { DURATION_PATTERN, toMillis } from '../duration.ts';
import { messageOf, SparkdagError } from '../problems.ts';
import { durationSchema } from '../restart/options.ts';
import { type CronFields, firesOn, parseCron } from './cron.ts';
import { DAY, dayOf, isZoneName, MINUTE, offsetAt, timesOf, wallOf } from './zone.ts';

const DATE = /^\d{4}-\d\d-\d\d$/;
const DATE_OR_TIME = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$/;
/** The most ticks that one range may hold. */
const MAX_TICKS = 10_000;

export const scheduleSchema = z.strictObject({
  /** Minute, hour, day of month, month and day of week. */
  cron: z.string().superRefine((cron, context) => {
    try {
      parseCron(cron);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
    }
  }),
  /** An IANA name, such as `Europe/Berlin`. Default UTC. */
  timeZone: z.string().refine(isZoneName, "write an IANA time zone, such as 'Europe/Berlin' or 'UTC'").optional(),
  /** No scheduled run starts before this day, `YYYY-MM-DD` in the zone. Past days are not filled in. Default: at once. */
  startDate: z.iso.date("write a date, such as '2027-01-31'").optional(),
  /** Create the schedule paused. After that, only `pause` and `resume` change it. Default false. */
  paused: z.boolean().optional(),
  /** The params of scheduled runs. Default: the params' own defaults. */
  params: z.record(z.string(), z.json()).optional(),
  /** How late a tick may still start after Temporal was down, from 1m to 7d. Default 24h. */
  catchUp: durationSchema
    .refine(
      (window) => !DURATION_PATTERN.test(window) || (toMillis(window) >= MINUTE && toMillis(window) <= 7 * DAY),
      "write from '1m' to '7d'. Use `sparkdag backfill` for older ticks",
    )
    .optional(),
});

/** When a DAG ticks. Every time here is in epoch milliseconds. */
export interface Calendar {
  cron: string;
  timeZone: string;
}

const parsed = new Map<string, CronFields>();

function fieldsOf({ cron }: Calendar): CronFields {
  const fields = parsed.get(cron) ?? parseCron(cron);
  parsed.set(cron, fields);
  return fields;
}

function ticksOfDay(calendar: Calendar, day: number): number[] {
  const fields = fieldsOf(calendar);
  if (!firesOn(fields, new Date(day))) return [];
  const walls = fields.hours.flatMap((hour) => fields.minutes.map((minute) => day + (hour * 60 + minute) * MINUTE));
  return timesOf(calendar.timeZone, day, walls, fields.hours.length === 24);
}

/** `YYYY-MM-DD` in the calendar's zone. */
export const dateOf = ({ timeZone }: Calendar, tick: number): string =>
  new Date(wallOf(timeZone, tick)).toISOString().slice(0, 10);

/** The time with the zone's offset, in a form that `tickOn` accepts: `2027-01-04T02:00+08:00`. */
export const timeOf = ({ timeZone }: Calendar, tick: number): string =>
  DateTime.fromMillis(tick, { zone: timeZone, locale: 'en-US' }).toFormat("yyyy-MM-dd'T'HH:mmZZ");

/** The last tick before `time`. */
export function tickBefore(calendar: Calendar, time: number): number {
  for (let day = dayOf(calendar.timeZone, finite(time)); ; day -= DAY) {
    const tick = ticksOfDay(calendar, day).findLast((candidate) => candidate < time);
    if (tick !== undefined) return tick;
  }
}

/** The first tick after `time`. */
export function tickAfter(calendar: Calendar, time: number): number {
  for (let day = dayOf(calendar.timeZone, finite(time)); ; day += DAY) {
    const tick = ticksOfDay(calendar, day).find((candidate) => candidate > time);
    if (tick !== undefined) return tick;
  }
}

/** The search for a tick would never end. */
function finite(time: number): number {
  if (!Number.isFinite(time)) throw new RangeError(`${time} is not a time`);
  return time;
}

/** The last tick at or before `now`. */
export const latestTick = (calendar: Calendar, now: number): number => tickBefore(calendar, now + 1);

/** The first and last millisecond of a date, or one instant twice. A time with no offset is in the calendar's zone. */
export function spanOf({ timeZone }: Calendar, text: string): [number, number] {
  const time = DateTime.fromISO(text.replace(' ', 'T'), { zone: timeZone, locale: 'en-US' });
  if (!DATE_OR_TIME.test(text) || !time.isValid || time.year < 1970)
    throw new SparkdagError(`"${text}" is not a date since 1970. Write 2027-01-31, or a full time: 2027-01-31T02:00.`);
  if (!DATE.test(text)) return [time.toMillis(), time.toMillis()];
  const startOf = (day: number) => timesOf(timeZone, day, [day], false)[0] ?? time.toMillis();
  return [startOf(Date.parse(text)), startOf(Date.parse(text) + DAY) - 1];
}

/** Oldest first, and both ends count. It stops soon after `MAX_TICKS`. */
export function ticksWithin(calendar: Calendar, start: number, end: number): number[] {
  const ticks: number[] = [];
  const lastDay = dayOf(calendar.timeZone, end);
  for (let day = dayOf(calendar.timeZone, start); day <= lastDay && ticks.length <= MAX_TICKS; day += DAY)
    ticks.push(...ticksOfDay(calendar, day).filter((tick) => tick >= start && tick <= end));
  return ticks;
}

/** The one tick on a date, or the tick at a full time. */
export function tickOn(calendar: Calendar, dateText: string): number {
  const [start, end] = spanOf(calendar, dateText);
  const [only, ...others] = ticksWithin(calendar, start, end);
  const list = (ticks: number[]) => ticks.map((tick) => timeOf(calendar, tick)).join(', ');
  const schedule = `"${calendar.cron}" in ${calendar.timeZone}`;
  if (only === undefined) {
    const nearest = list([tickBefore(calendar, start), tickAfter(calendar, end)]);
    throw new SparkdagError(`${dateText} has no tick of ${schedule}. The nearest are ${nearest}.`);
  }
  if (others.length === 0) return only;
  const first = `${list([only, ...others.slice(0, 3)])}${others.length > 3 ? ', …' : '.'}`;
  throw new SparkdagError(`${dateText} has ${others.length + 1} ticks of ${schedule}. Give a full time: ${first}`);
}

/** Oldest first. Both ends count, and each is a date or a full time. */
export function ticksBetween(calendar: Calendar, fromDate: string, toDate: string): number[] {
  const [[start], [, end]] = [spanOf(calendar, fromDate), spanOf(calendar, toDate)];
  if (start > end) throw new SparkdagError(`The range starts at ${fromDate}, after its end, ${toDate}. Swap them.`);
  const ticks = ticksWithin(calendar, start, end);
  if (ticks.length > MAX_TICKS)
    throw new SparkdagError(`${fromDate} to ${toDate} holds more than ${MAX_TICKS} ticks. Split the range.`);
  return ticks;
}

/** The first time after the tick at which the zone's clocks reach `HH:MM`. */
export function deadlineAfter({ timeZone }: Calendar, tick: number, timeOfDay: string): number {
  const [hour, minute] = timeOfDay.split(':').map(Number);
  return tickAfter({ cron: `${minute} ${hour} * * *`, timeZone }, tick);
}

/** Whether `time` is no tick, but the second showing of a tick's wall time after the clocks went back. */
export function isRepeatedHour(calendar: Calendar, time: number): boolean {
  const zone = calendar.timeZone;
  const first = time - (offsetAt(zone, time - DAY) - offsetAt(zone, time));
  const isTick = (candidate: number) => latestTick(calendar, candidate) === candidate;
  return first < time && wallOf(zone, first) === wallOf(zone, time) && isTick(first) && !isTick(time);
}
