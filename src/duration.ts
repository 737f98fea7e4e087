const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;

/** A number and one unit: `'500ms'`, `'90s'`, `'15m'`, `'2h'` or `'7d'`. */
export type Duration = `${number}${keyof typeof UNITS}`;

export const DURATION_PATTERN = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/;

export function toMillis(duration: Duration): number {
  const [, amount, unit] = DURATION_PATTERN.exec(duration) ?? [];
  return Math.round(Number(amount) * UNITS[unit as keyof typeof UNITS]);
}

/** The two largest units, for people: `2h 5m`, `14s`, `0.3s`. */
export function formatMillis(millis: number): string {
  if (millis < 10_000) return `${Number((Math.max(0, millis) / 1000).toFixed(1))}s`;
  const { d, h, m, s } = UNITS;
  const amounts = [
    `${Math.floor(millis / d)}d`,
    `${Math.floor((millis % d) / h)}h`,
    `${Math.floor((millis % h) / m)}m`,
  ];
  amounts.push(`${Math.floor((millis % m) / s)}s`);
  const isSet = (amount: string) => !amount.startsWith('0');
  const first = amounts.findIndex(isSet);
  return amounts
    .slice(first, first + 2)
    .filter(isSet)
    .join(' ');
}

/** Doubles from `initial` up to `max`, less up to half at random so that retries spread out. */
export const backoffMillis = (retry: number, initial: number, max: number, random: number): number =>
  Math.round(Math.min(max, initial * 2 ** Math.min(retry, 40)) * (1 - random / 2));
