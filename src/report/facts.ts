import type { RunSnapshot } from '../dag/protocol.ts';
import {
  type Attempt,
  isBroken,
  type RunState,
  type StageState,
  type StageStatus,
  type Unit,
  unitName,
} from '../dag/state.ts';
import { type BrokenUnit, brokenUnits } from '../dag/summary.ts';
import { formatMillis } from '../duration.ts';

/** In the order in which counts are shown. */
export const STATUSES: readonly StageStatus[] = [
  'succeeded',
  'running',
  'pending',
  'failed',
  'cancelled',
  'upstream-failed',
  'skipped',
  'excluded',
];

export interface NamedUnit {
  /** `stage`, or `stage[item]`. */
  name: string;
  unit: Unit;
}

export const namedItems = (stage: StageState): NamedUnit[] =>
  stage.items?.map((unit) => ({ name: unitName(stage.name, unit.item), unit })) ?? [];

/** Each stage, followed by its items if it is a fan-out. */
export const namedUnits = ({ stages }: RunState): NamedUnit[] =>
  stages.flatMap((stage) => [{ name: stage.name, unit: stage }, ...namedItems(stage)]);

export const countsOf = (units: readonly Unit[]): [StageStatus, number][] =>
  STATUSES.map((status): [StageStatus, number] => [
    status,
    units.filter((unit) => unit.status === status).length,
  ]).filter(([, count]) => count > 0);

/** Such as `3 succeeded, 1 failed`. */
export const countsText = (units: readonly Unit[]): string =>
  countsOf(units)
    .map(([status, count]) => `${count} ${status}`)
    .join(', ');

/** Empty for what has not started. */
export const durationText = ({ startedAt, endedAt }: Pick<Unit, 'startedAt' | 'endedAt'>, now: number): string =>
  startedAt === undefined ? '' : formatMillis((endedAt ?? now) - startedAt);

/** A few words on why a stage is as it is. Empty when there is nothing to add to its status. */
export function remarkOf(unit: Unit | StageState): string {
  if ('items' in unit && unit.items?.length) return `${unit.items.length} items: ${countsText(unit.items)}`;
  if (isBroken(unit) && unit.verdict) return `${unit.verdict.cause}: ${unit.verdict.message}`;
  const setbacks = unit.attempts.flatMap(({ verdict }) =>
    verdict && verdict.cause !== 'succeeded' ? [verdict.cause] : [],
  );
  return (
    unit.notice?.message ??
    unit.note ??
    (setbacks.length > 0 ? `earlier attempts: ${[...new Set(setbacks)].join(', ')}` : '')
  );
}

/** What broke by itself, less the stages that were cancelled before they began. */
export const failuresOf = (state: RunState): BrokenUnit[] =>
  brokenUnits(state).filter(({ unit }) => unit.status === 'failed' || unit.startedAt !== undefined);

/** The evidence, and why the restart policy gave up. */
export const evidenceOf = ({ unit, verdict }: BrokenUnit): string =>
  unit.status === 'failed' && unit.note ? `${verdict.message}\nNo more attempts: ${unit.note}.` : verdict.message;

/** A pod that never got its image printed nothing, unless the image was a sidecar's. */
export const hasLog = (unit: Unit, { pod, verdict }: Attempt): boolean =>
  !!pod && !verdict?.neverRan && (!['image', 'image-pull'].includes(verdict?.cause ?? '') || !!unit.verdict?.logTail);

/** The indexes of the chain that decided the run's length: the last stage to end, and before each what it last waited for. */
export function criticalPath({ plan, state }: RunSnapshot, now: number): number[] {
  const endOf = (index: number) => {
    const { startedAt, endedAt } = state.stages[index] as StageState;
    return endedAt ?? (startedAt === undefined ? 0 : now);
  };
  const hasRun = (index: number) => state.stages[index]?.startedAt !== undefined;
  const lastOf = (indexes: number[]) =>
    indexes.reduce<number | undefined>(
      (last, at) => (last === undefined || endOf(at) >= endOf(last) ? at : last),
      undefined,
    );
  const path: number[] = [];
  let index = lastOf([...plan.stages.keys()].filter(hasRun));
  for (; index !== undefined; index = lastOf(plan.stages[index]?.after ?? [])) if (hasRun(index)) path.push(index);
  return path.reverse();
}

/** `2027-01-04 02:00:00` in a zone. */
export const clockOf = (timeZone: string): ((time: number) => string) =>
  new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' }).format;
