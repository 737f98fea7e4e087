import { type CalendarSpec, DAYS_OF_WEEK, MONTHS, type ScheduleSpec } from '@temporalio/client';
import { type CronFields, parseCron } from '../dag/cron.ts';
import { type Calendar, ticksWithin } from '../dag/ticks.ts';
import { type ClockChange, clockChanges, DAY, HOUR, MINUTE, offsetAt, wallOf } from '../dag/zone.ts';

const YEARS_AHEAD = 10;
/** Enough for a year of a cron that fires every minute. */
const MAX_SINGLE_TIMES = 250;
/** An interval this long fires once, at its offset from 1970: the only way to give Temporal one exact instant. */
const CENTURY = 36_500 * DAY;

const changesByZone = new Map<string, ClockChange[]>();

function changesOf(zone: string, year: number): ClockChange[] {
  const key = `${zone} ${year}`;
  const changes = changesByZone.get(key) ?? clockChanges(zone, Date.UTC(year, 0), Date.UTC(year + YEARS_AHEAD, 0));
  changesByZone.set(key, changes);
  return changes;
}

/** A spec that fires on every tick of the calendar, through the clock changes of ten years from the start of `year`. */
export function specOf(calendar: Calendar, year: number): ScheduleSpec & { calendars: CalendarSpec[] } {
  const fields = parseCron(calendar.cron);
  const changes = changesOf(calendar.timeZone, year);
  if (isEveryHour(fields) && changes.every(({ shift }) => shift % HOUR === 0)) {
    // Such a cron does not feel DST, and in UTC Temporal cannot lose one of its hours.
    const offset = offsetAt(calendar.timeZone, Date.UTC(year, 0)) / MINUTE;
    const minute = fields.minutes.map((local) => (((local - offset) % 60) + 60) % 60);
    return { timezone: 'UTC', calendars: [{ minute, hour: '*' }] };
  }
  const singles = changes.flatMap((change) => ticksAtRisk(calendar, fields, change)).slice(0, MAX_SINGLE_TIMES);
  return {
    timezone: calendar.timeZone,
    calendars: calendarsOf(fields),
    intervals: singles.map((offset) => ({ every: CENTURY, offset })),
  };
}

const isEveryHour = ({ hours, months, daysOfMonth, daysOfWeek }: CronFields): boolean =>
  hours.length === 24 && months.length === 12 && !daysOfMonth && !daysOfWeek;

/** Temporal wants both day fields to match, and cron either, so each gets a calendar of its own. */
function calendarsOf({ minutes, hours, months, daysOfMonth, daysOfWeek }: CronFields): CalendarSpec[] {
  const common: CalendarSpec = {
    minute: minutes,
    hour: hours,
    month: months.length === 12 ? '*' : MONTHS.filter((_, index) => months.includes(index + 1)),
  };
  const days: CalendarSpec[] = [];
  if (daysOfMonth) days.push({ dayOfMonth: daysOfMonth });
  if (daysOfWeek) days.push({ dayOfWeek: DAYS_OF_WEEK.filter((_, index) => daysOfWeek.includes(index)) });
  return days.length > 0 ? days.map((day) => ({ ...common, ...day })) : [common];
}

/** Temporal drops a wall time that is skipped, and east of UTC the first showing of one that repeats. */
function ticksAtRisk(calendar: Calendar, { hours, minutes }: CronFields, { at, shift }: ClockChange): number[] {
  if (shift < 0) return ticksWithin(calendar, at + shift, at - shift - 1);
  return ticksWithin(calendar, at - MINUTE, at).filter((tick) => {
    const wall = new Date(wallOf(calendar.timeZone, tick));
    return !hours.includes(wall.getUTCHours()) || !minutes.includes(wall.getUTCMinutes());
  });
}
