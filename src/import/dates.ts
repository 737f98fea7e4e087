import { quote } from './code.ts';

/** A day of the run, as code: `base` gives a `YYYY-MM-DD`, or with `hasTime` an ISO time in UTC. */
export interface Moment {
  base: string;
  hasTime: boolean;
  days: number;
}

export const RUN_DATE: Moment = { base: 'run.date', hasTime: false, days: 0 };
export const INTERVAL_START: Moment = { base: 'run.interval.start', hasTime: true, days: 0 };
export const INTERVAL_END: Moment = { base: 'run.interval.end', hasTime: true, days: 0 };

/** The functions that a module declares when it calls them. */
export const DATE_HELPERS = {
  addDays: `const addDays = (date: string, days: number) =>
  new Date(Date.parse(date) + days * 86_400_000).toISOString().slice(0, 10);`,
  isoDate: `function isoDate(text: string) {
  const parts = /^(\\d{4})-?(\\d\\d)-?(\\d\\d)$/.exec(text);
  if (!parts) throw new Error(\`"\${text}" is no date. Write YYYY-MM-DD or YYYYMMDD.\`);
  return parts.slice(1).join('-');
}`,
};

const DATE_FIELDS: Record<string, string> = { '%Y': '0, 4', '%y': '2, 4', '%m': '5, 7', '%d': '8, 10' };
const TIME_FIELDS: Record<string, string> = { '%H': '11, 13', '%M': '14, 16', '%S': '17, 19', '%T': '11, 19' };

/** The expression that writes a moment in a strftime format, unless the format needs more than the run knows. */
export function dateCode({ base, hasTime, days }: Moment, format: string): string | undefined {
  const day = hasTime ? `${base}.slice(0, 10)` : base;
  const date = days === 0 ? day : `addDays(${day}, ${days})`;
  const pieces = format
    .replaceAll('%F', '%Y-%m-%d')
    .replaceAll('%H:%M:%S', '%T')
    .split(/(%Y-%m-%d|%Y%m%d|%Y\/%m\/%d|%.)/)
    .filter(Boolean)
    .map((piece) => {
      if (!piece.startsWith('%')) return quote(piece);
      if (piece === '%Y-%m-%d') return date;
      if (piece.length > 2) return `${date}.replaceAll('-', '${piece.includes('/') ? '/' : ''}')`;
      if (DATE_FIELDS[piece]) return `${days === 0 ? base : date}.slice(${DATE_FIELDS[piece]})`;
      return hasTime && TIME_FIELDS[piece] ? `${base}.slice(${TIME_FIELDS[piece]})` : undefined;
    });
  return pieces.length === 0 || pieces.includes(undefined) ? undefined : pieces.join(' + ');
}

/** The days that the `-d` of GNU date adds: `yesterday`, `2 days ago`, `-1 day`. */
export function daysOf(phrase: string): number | undefined {
  const words = phrase.trim().toLowerCase();
  if (['', 'now', 'today'].includes(words)) return 0;
  if (['yesterday', 'last day', 'last-day'].includes(words)) return -1;
  if (['tomorrow', 'next day', 'next-day'].includes(words)) return 1;
  const [, sign, amount, unit, ago] = /^([+-]?) ?(\d+) ?(day|week)s?( ago)?$/.exec(words) ?? [];
  if (!amount) return undefined;
  return Number(sign + amount) * (unit === 'week' ? 7 : 1) * (ago ? -1 : 1);
}
