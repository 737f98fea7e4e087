import { holdsPod, isBroken, isOpen, type StageState, type StageStatus, type Unit, unitsOf } from './state.ts';

const itemsOf = (unit: Unit): Unit[] => (unit as StageState).items ?? [];

/** An attempt of this execution is at work on it. A wait, a pause, or what a closed run left behind can be overruled. */
export const isUnderWay = (unit: Unit): boolean =>
  unitsOf(unit as StageState).some((one) => {
    const attempt = one.attempts.at(-1);
    return holdsPod(one) && !attempt?.verdict && !attempt?.inherited;
  });

/** Its open attempt is stopped and let go, and no longer decides its status. */
function overrule(unit: Unit): void {
  const attempt = unit.attempts.at(-1);
  if (!attempt || attempt.verdict) return;
  Object.assign(attempt, {
    isOverruled: true,
    stopping: { cause: 'cancelled', message: 'A person overruled this attempt.' },
  });
}

/** Makes it run again with fresh budgets. With `all`, a fan-out lists its items anew, once the old ones have let go. */
export function reopen(unit: Unit, again: 'all' | 'broken items' | 'no items' = 'all'): void {
  const stage = unit as StageState;
  for (const field of ['spent', 'notBefore', 'abort', 'verdict', 'note', 'output', 'endedAt'] as const)
    delete unit[field];
  if (stage.items && stage.isPrepared && again !== 'all') {
    if (again === 'broken items') for (const item of stage.items.filter(isBroken)) reopen(item);
    stage.status = 'running';
    return;
  }
  for (const one of [unit, ...itemsOf(unit)]) {
    overrule(one);
    one.status = 'pending';
  }
  if (!stage.items?.some(holdsPod)) delete stage.items;
  delete stage.isPrepared;
  delete stage.startedAt;
}

export function cancel(unit: Unit, message: string, now: number): void {
  for (const item of itemsOf(unit).filter(isOpen)) cancel(item, message, now);
  if (unit.status === 'pending') close(unit, 'cancelled', message, now);
  else if (!(unit as StageState).items) unit.abort = { cause: 'cancelled', message };
}

export function close(unit: Unit, status: StageStatus, note: string, now: number): void {
  for (const one of [unit, ...itemsOf(unit).filter((item) => item.status !== 'succeeded')]) {
    overrule(one);
    Object.assign(one, { status, endedAt: one.endedAt ?? now, verdict: undefined, abort: undefined });
  }
  unit.note = note.slice(0, 500);
}
