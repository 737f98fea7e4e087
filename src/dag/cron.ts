import { CronExpressionParser } from 'cron-parser';
import { messageOf, SparkdagError } from '../problems.ts';

/** The values that each field allows. A day field that is `*` is undefined. Sunday is 0. */
export interface CronFields {
  minutes: number[];
  hours: number[];
  daysOfMonth: number[] | undefined;
  months: number[];
  daysOfWeek: number[] | undefined;
}

const EXAMPLE = "such as '0 2 * * *' (minute, hour, day of month, month, day of week)";
const NAMES = /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat/gi;
const LEAP_YEAR = 2024;

/** Only what a Temporal calendar can also say is accepted, so the server and we agree on every tick. */
export function parseCron(cron: string): CronFields {
  if (cron.trim().split(/\s+/).length !== 5) {
    throw new SparkdagError(
      `write five fields, ${EXAMPLE}. Seconds, years and @names are refused because schedulers read them differently`,
    );
  }
  if (/[^\d\s*?,/-]/.test(cron.replace(NAMES, ''))) {
    throw new SparkdagError(
      'use only numbers, three-letter names and * , - /. Temporal has no L, W, # or H: for a month’s end, run on the 1st and read run.interval',
    );
  }
  const { minute, hour, dayOfMonth, month, dayOfWeek } = fieldsOf(cron);
  const fields = {
    minutes: [...minute.values],
    hours: [...hour.values],
    daysOfMonth: dayOfMonth.isWildcard ? undefined : dayOfMonth.values.map(Number),
    months: [...month.values],
    daysOfWeek: dayOfWeek.isWildcard ? undefined : [...new Set(dayOfWeek.values.map((day) => Number(day) % 7))],
  };
  const longestMonth = Math.max(...fields.months.map((index) => new Date(Date.UTC(LEAP_YEAR, index, 0)).getUTCDate()));
  if (!fields.daysOfWeek && fields.daysOfMonth?.every((day) => day > longestMonth))
    throw new SparkdagError('it never fires, because its months have no such day. Change the day or the month');
  return fields;
}

function fieldsOf(cron: string) {
  try {
    return CronExpressionParser.parse(cron.trim()).fields;
  } catch (error) {
    throw new SparkdagError(`${messageOf(error)}. Write a cron ${EXAMPLE}`);
  }
}

/** Reads the UTC fields of `day`. As in cron, a day of the month and a day of the week each suffice. */
export function firesOn({ months, daysOfMonth, daysOfWeek }: CronFields, day: Date): boolean {
  if (!months.includes(day.getUTCMonth() + 1)) return false;
  if (!daysOfMonth && !daysOfWeek) return true;
  return Boolean(daysOfMonth?.includes(day.getUTCDate()) || daysOfWeek?.includes(day.getUTCDay()));
}
