import { SparkdagError } from '../problems.ts';
import { downstreamOf } from './graph.ts';
import type { Plan } from './plan.ts';
import type { Command, RunInput } from './protocol.ts';
import {
  allUnits,
  holdsPod,
  isBroken,
  isOpen,
  newUnit,
  type RunState,
  type StageState,
  type Unit,
  unitName,
  unitsOf,
} from './state.ts';

/** The state of a run that has not begun. */
export function initialState(plan: Plan, { only, from, markSucceeded }: RunInput, now: number): RunState {
  const state: RunState = {
    stages: plan.stages.map(({ name }) => ({ name, ...newUnit() })),
    startedAt: now,
    raised: [],
  };
  const indexOf = (name: string) => locate(state, name).index;
  const chosen = new Set([
    ...(only ?? []).map(indexOf),
    ...(from === undefined ? [] : downstreamOf(plan, [indexOf(from)])),
  ]);
  for (const [index, stage] of state.stages.entries()) {
    if (markSucceeded !== undefined) Object.assign(stage, { status: 'succeeded', note: `marked: ${markSucceeded}` });
    else if (chosen.size > 0 && !chosen.has(index)) stage.status = 'excluded';
  }
  return state;
}

/** Fits the state to a new plan. Stages are matched by name, and new ones are pending. */
export function carryOver(plan: Plan, state: RunState): void {
  const known = new Map(state.stages.map((stage) => [stage.name, stage]));
  state.stages = plan.stages.map(({ name }) => known.get(name) ?? { name, ...newUnit() });
}

/** Marks what was in flight when the run was reset or closed. Its pods may have been taken since. */
export function inherit(state: RunState): void {
  for (const unit of allUnits(state)) {
    const attempt = unit.attempts.at(-1);
    if (attempt && holdsPod(unit)) attempt.inherited = true;
  }
}

/** Ends everything that is open: what runs is told to stop, and the rest never starts. */
export function cancelAll(state: RunState, message: string, now: number): void {
  for (const stage of state.stages) if (isOpen(stage)) cancel(stage, message, now);
}

/** Changes the state as a person asks, or throws a SparkdagError that says why not and changes nothing. */
export function applyCommand(plan: Plan, state: RunState, command: Command, now: number): void {
  if (command.type === 'retry' && command.stage === undefined) {
    if (!state.stages.some((stage) => isOpen(stage) || isBroken(stage))) {
      throw new SparkdagError(
        'No stage has failed. To run one again, name it, as in `sparkdag retry RUN --from STAGE`.',
      );
    }
    retryBroken(plan, state);
    return;
  }
  const { index, stage, unit } = locate(state, command.stage);
  const refuse = (why: string) => new SparkdagError(`"${command.stage}" ${why}`);
  const attempt = unit.attempts.at(-1);

  switch (command.type) {
    case 'retry':
      if (isOpen(unit) && !unitsOf(unit as StageState).some(isBroken))
        throw refuse(`is ${unit.status}. Wait for it, or cancel it first.`);
      if (!command.only) reopenAfter(plan, state, [index], true);
      reopen(unit, unitsOf(unit as StageState).some(isBroken));
      break;
    case 'cancel':
      if (!isOpen(unit)) throw refuse(`is already ${unit.status}.`);
      cancel(unit, command.reason ? `Cancelled: ${command.reason}` : 'Cancelled by a person.', now);
      return;
    case 'mark': {
      if (!['succeeded', 'skipped'].includes(command.as))
        throw refuse('can be marked "succeeded" or "skipped": set "as" to one of them.');
      if (typeof command.reason !== 'string' || !command.reason.trim())
        throw refuse('needs a "reason", which is kept with the run.');
      const isWaiting = ['wait', 'approval'].includes(unit.notice?.reason ?? '');
      if (unit.status === 'running' && !isWaiting) throw refuse('is running. Cancel it first, then mark it.');
      reopenAfter(plan, state, [index], false);
      for (const item of (unit as StageState).items?.filter((one) => one.status !== 'succeeded') ?? [])
        item.status = command.as;
      close(unit, command.as, `marked: ${command.reason}`, now);
      if (command.output !== undefined) unit.output = command.output;
      break;
    }
    case 'approve':
      if (unit.notice?.reason !== 'approval') throw refuse('is not waiting for approval.');
      close(unit, 'succeeded', command.reason ? `approved: ${command.reason}` : 'approved', now);
      return;
    case 'force':
      if (!attempt || !['node-unreachable', 'stopping'].includes(unit.notice?.reason ?? ''))
        throw refuse('is not waiting for a pod to be proven dead.');
      attempt.forced = true;
      return;
  }
  if (unit !== stage && !isOpen(stage)) reopen(stage, true, false);
  rearmAlerts(state);
}

/** Gives whatever failed fresh budgets, and runs what follows it again. */
export function retryBroken(plan: Plan, state: RunState): void {
  const broken = [...state.stages.entries()].filter(([, stage]) => isBroken(stage) || stage.items?.some(isBroken));
  const roots = broken.map(([index]) => index);
  const following = downstreamOf(plan, roots);
  const isRoot = (index: number) => !plan.stages[index]?.after.some((dependency) => following.has(dependency));
  for (const index of following) {
    const stage = state.stages[index] as StageState;
    if (isRoot(index)) reopen(stage, true);
    else if (stage.status !== 'running' && stage.status !== 'excluded') reopen(stage, false);
  }
  rearmAlerts(state);
}

/** What goes wrong after a person has acted is news again, and a success still resolves what was raised before. */
function rearmAlerts(state: RunState): void {
  state.raised = [...new Set(state.raised.map((key) => key.replace(/^(?!deadline-missed)[^/]*/, 'earlier')))];
}

/** After a mark, only what was blocked runs. After a retry, all that follows does, clean-up stages included. */
function reopenAfter(plan: Plan, state: RunState, roots: number[], all: boolean): void {
  const following = [...downstreamOf(plan, roots)]
    .filter((index) => !roots.includes(index))
    .map((index) => state.stages[index] as StageState);
  const running = all && following.find((stage) => stage.status === 'running');
  if (running) throw new SparkdagError(`"${running.name}" follows it and is running. Wait for it, or cancel it first.`);
  const neverRan = (stage: StageState) =>
    stage.status === 'upstream-failed' || (stage.status === 'skipped' && !stage.note?.startsWith('marked'));
  for (const stage of following) if (all || neverRan(stage)) reopen(stage, false);
}

/** A fan-out that keeps its items runs only the broken ones again. Otherwise it lists them anew. */
function reopen(unit: Unit, keepItems: boolean, retryItems = true): void {
  const stage = unit as StageState;
  for (const field of ['spent', 'notBefore', 'abort', 'verdict', 'note', 'output', 'endedAt'] as const)
    delete unit[field];
  // An item that still holds a pod must stay, or nothing would let go of it.
  if (stage.items && (keepItems || stage.items.some(holdsPod))) {
    for (const item of stage.items) if (retryItems && (isBroken(item) || !keepItems)) reopen(item, false);
    unit.status = keepItems ? 'running' : 'pending';
    return;
  }
  delete stage.items;
  delete stage.isPrepared;
  delete unit.startedAt;
  unit.status = 'pending';
}

function cancel(unit: Unit, message: string, now: number): void {
  const { items } = unit as StageState;
  for (const item of items ?? []) if (isOpen(item)) cancel(item, message, now);
  if (unit.status === 'pending') close(unit, 'cancelled', message, now);
  else if (!items) unit.abort = { cause: 'cancelled', message };
}

function close(unit: Unit, status: Unit['status'], note: string, now: number): void {
  Object.assign(unit, { status, note: note.slice(0, 500), endedAt: unit.endedAt ?? now });
  delete unit.verdict;
}

/** The stage or item that a person named. */
export function locate(state: RunState, name: string | undefined): { index: number; stage: StageState; unit: Unit } {
  const index = state.stages.findIndex((stage) => stage.name === String(name).split('[')[0]);
  const stage = state.stages[index];
  const unit = stage?.name === name ? stage : stage?.items?.find(({ item }) => unitName(stage.name, item) === name);
  if (stage && unit) return { index, stage, unit };
  const names = stage?.items?.map(({ item }) => unitName(stage.name, item)) ?? state.stages.map((one) => one.name);
  const problem = name === undefined ? 'Name a stage, as in {"stage": "…"}.' : `This run has no stage "${name}".`;
  throw new SparkdagError(`${problem} Use one of: ${names.slice(0, 30).join(', ')}${names.length > 30 ? ', …' : '.'}`);
}
