import type { Cause } from '../../restart/causes.ts';
import type { Role } from '../../spark/keys.ts';
import type { Reading } from './event-log.ts';
import { type Requested, requestedOf } from './requested.ts';
import { lagOf, noTotals, type Peaks, type Skew, type TaskTotals, type Usage } from './usage.ts';

/** One attempt that ran, and what its event log says. */
export interface Evidence extends Reading {
  /** Such as `attempt 2`, or `attempt 2 of load[eu]`. */
  label: string;
  /** Undefined while it runs. */
  cause: Cause | undefined;
  /** The latest attempt of its stage or item. */
  isLatest: boolean;
}

export interface RoleUsage {
  requested: Requested;
  peak: Peaks;
  /** How long its pods lived in the latest attempts, added up. */
  podMs: number;
}

/** Peaks are the highest of any attempt. The rest is from the latest one, added up over a fan-out's items. */
export interface Measured extends TaskTotals, Record<Role, RoleUsage> {
  skew?: Skew | undefined;
}

export interface Suggestion {
  /** Fields of the stage and their new values, such as `{ 'executor.memory': '2g' }`. */
  settings: Record<string, string>;
  reason: string;
  /** Reserved memory that this run would have saved, in GiB-hours. Negative for a cost. */
  savedGibHours?: number;
  /** The same as a part of all the memory that the stage reserved, where 1 is all of it. */
  savedShare?: number;
}

export interface StageSizing {
  stage: string;
  /** Missing when no event log could be read. */
  measured?: Measured;
  suggestions: Suggestion[];
  /** What is missing, and why no less memory is suggested. */
  notes: string[];
}

export function measure(evidence: readonly Evidence[]): Measured | undefined {
  const all = evidence.flatMap(({ usage }) => usage ?? []);
  if (all.length === 0) return undefined;
  const ofLatest = evidence.flatMap(({ usage, isLatest }) => (isLatest && usage) || []);
  const latest = ofLatest.length > 0 ? ofLatest : all.slice(-1);

  const sum = (value: (usage: Usage) => number) => latest.reduce((total, usage) => total + value(usage), 0);
  const roleUsage = (role: Role): RoleUsage => {
    const highest = (kind: keyof Peaks) => all.reduce((most, { peaks }) => Math.max(most, peaks[role][kind]), 0);
    return {
      requested: latest.map(({ conf }) => requestedOf(conf, role)).reduce((a, b) => (b.pod > a.pod ? b : a)),
      peak: { heap: highest('heap'), unified: highest('unified'), process: highest('process') },
      podMs: sum(({ podMs }) => podMs[role]),
    };
  };
  const totals = noTotals();
  for (const key of Object.keys(totals) as (keyof TaskTotals)[]) totals[key] = sum((usage) => usage.totals[key]);
  const skew = latest.map((usage) => usage.skew).reduce((a, b) => (lagOf(b) > lagOf(a) ? b : a));
  return { ...totals, driver: roleUsage('driver'), executor: roleUsage('executor'), skew };
}

export const gcShareOf = ({ gcMs, runMs }: TaskTotals): number => (runMs > 0 ? gcMs / runMs : 0);

export const percent = (share: number): string => `${Math.round(share * 100)}%`;

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export const formatMebibytes = (mebibytes: number): string => formatBytes(mebibytes * 2 ** 20);
