import type { RunDetail } from '../../client/inspect.ts';
import { type Links, sparkLink } from '../../client/links.ts';
import { isBroken, type RunState } from '../../dag/state.ts';
import type { BrokenUnit } from '../../dag/summary.ts';
import {
  clockOf,
  countsText,
  durationText,
  evidenceOf,
  failuresOf,
  hasLog,
  type NamedUnit,
  namedItems,
  namedUnits,
  remarkOf,
} from '../../report/facts.ts';
import { oneLine, plain } from '../../report/plain.ts';
import { CAUSES } from '../../restart/causes.ts';
import { shellWord } from '../../shell-word.ts';
import { clip, columnWidths, headings, paint, signOf, statusText, table } from './text.ts';

export interface Room {
  /** The most stages and items to list. */
  rows: number;
  /** Remarks are cut to fit this many terminal columns. */
  columns: number;
}

const NAME_COLUMNS = 48;
const ITEMS_LISTED_WHOLE = 10;
const FAILURES_TOLD = 5;
const LOG_LINES = 20;

/** Lower is more worth a line when lines are short. */
const urgency = ({ unit }: NamedUnit): number =>
  isBroken(unit) ? 0 : unit.status === 'running' || unit.notice ? 1 : unit.status === 'pending' ? 2 : 3;

/** Every stage that fits, in the DAG's order. A large fan-out lists only its broken and running items. */
export function stageLines(state: RunState, now: number, room: Room): string[] {
  const all = state.stages.flatMap((stage) => {
    const items = namedItems(stage);
    const listed = items.length <= ITEMS_LISTED_WHOLE ? items : items.filter((item) => urgency(item) <= 1);
    return [{ name: stage.name, unit: stage }, ...listed];
  });
  const kept = new Set(all.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, room.rows));
  const shown = all.filter((row) => kept.has(row));
  const cells = shown.map(({ name, unit }) => [
    `${signOf(unit.status)} ${unit.item === undefined ? '' : '  '}${clip(name, NAME_COLUMNS)}`,
    statusText(unit.status),
    String(unit.attempts.at(-1)?.number ?? ''),
    durationText(unit, now),
  ]);
  const rows = [headings('  STAGE', 'STATE', 'ATTEMPT', 'TIME'), ...cells];
  const left = Math.max(1, room.columns - columnWidths(rows).reduce((sum, width) => sum + width + 2, 1));
  const remarks = ['', ...shown.map(({ unit }) => clip(remarkOf(unit), left))];
  const lines = table(rows.map((row, index) => [...row, remarks[index] ?? '']));
  if (shown.length < all.length)
    lines.push(`  and ${all.length - shown.length} more. In all: ${countsText(state.stages)}.`);
  return lines;
}

/** Such as `✗ orders 2027-01-04 failed after 3m 5s`. */
export function headline({ dag, status, result, startedAt, endedAt }: RunDetail, now: number): string {
  const name = paint('bold', oneLine(result ? `${dag} ${result.plan.run.date}` : dag));
  const word = status === 'running' ? 'for' : status === 'succeeded' ? 'in' : 'after';
  return `${signOf(status)} ${name} ${statusText(status)} ${word} ${durationText({ startedAt, endedAt }, now)}`;
}

/** Why the run as a whole is not moving, or cannot be shown. */
export const holdUpOf = ({ unread, result, status }: RunDetail): string | undefined =>
  unread ?? (status === 'running' ? result?.state.notice?.message : undefined);

const indent = (text: string, prefix = '  '): string[] =>
  plain(text)
    .trimEnd()
    .split('\n')
    .map((line) => prefix + line);

function failureLines(id: string, failure: BrokenUnit): string[] {
  const { name, unit, verdict } = failure;
  const attempt = unit.attempts.at(-1);
  const cause = verdict.cause === unit.status ? '' : `: ${paint('bold', verdict.cause)}`;
  const log = verdict.logTail ? indent(verdict.logTail, `  ${paint('dim', '│')} `).slice(-LOG_LINES) : [];
  return [
    '',
    `${signOf(unit.status)} ${paint('bold', oneLine(name))} ${unit.status}${attempt ? ` on attempt ${attempt.number}` : ''}${cause}`,
    ...indent(evidenceOf(failure)),
    ...log,
    ...(attempt && hasLog(unit, attempt) ? [`  Whole log: sparkdag logs ${shellWord(id)} ${shellWord(name)}`] : []),
    `  Next: ${CAUSES[verdict.cause].next}`,
  ];
}

/** Each failure's stage, cause, evidence, log tail and next step, and how to retry. */
export function troubleLines({ id, status, result, failure }: RunDetail): string[] {
  // Where a person cancelled the whole run, the stages that this stopped need no explaining.
  const failures = (result ? failuresOf(result.state) : []).filter(
    ({ unit }) => status !== 'cancelled' || unit.status === 'failed',
  );
  const lines = failures.slice(0, FAILURES_TOLD).flatMap((each) => failureLines(id, each));
  if (failures.length > FAILURES_TOLD)
    lines.push('', `And ${failures.length - FAILURES_TOLD} more. \`sparkdag report ${shellWord(id)}\` shows them.`);
  // The run's own message repeats the first failure, unless it ended for another reason.
  if (failure && status !== 'cancelled' && !failures.some(({ name }) => failure.includes(`"${name}"`)))
    lines.push('', ...indent(failure, ''));
  if (result && status !== 'succeeded' && (failures.length > 0 || status !== 'running'))
    lines.push('', `To run again what did not succeed: sparkdag retry ${shellWord(id)}`);
  return lines;
}

/** The Spark pages of the stages that a person is likely to look into: all of a small run, else the open and broken. */
function sparkLinkRows(state: RunState, links: Links): string[][] {
  return namedUnits(state)
    .filter(({ unit }) => sparkLink(links, unit.attempts.at(-1)))
    .sort((a, b) => urgency(a) - urgency(b))
    .slice(0, 20)
    .map(({ name, unit }) => {
      const attempt = unit.attempts.at(-1);
      const page = attempt?.verdict ? 'History Server' : 'Spark UI';
      return [`${page}, ${clip(name, NAME_COLUMNS)}`, oneLine(sparkLink(links, attempt) ?? '')];
    });
}

/** Everything that `sparkdag status` says of one run. */
export function runLines(run: RunDetail, links: Links, now: number, room: Room): string[] {
  const { result } = run;
  const timeZone = result?.plan.run.timeZone ?? 'UTC';
  const params = JSON.stringify(result?.plan.run.params ?? {});
  const facts = [
    ['Run', run.id],
    ['Started', `${clockOf(timeZone)(run.startedAt)} ${timeZone}`],
    ['Params', params === '{}' ? undefined : params],
    ['Skipped', run.skipped],
    ['Temporal UI', links.temporalUi],
    [run.unread ? 'Stages' : 'Waiting', holdUpOf(run)],
  ].flatMap(([name = '', value]) => (value ? [[`  ${paint('dim', name)}`, oneLine(value)]] : []));
  const pages = result ? table(sparkLinkRows(result.state, links)) : [];
  return [
    headline(run, now),
    ...table(facts),
    ...(result ? ['', ...stageLines(result.state, run.endedAt ?? now, room)] : []),
    ...(pages.length > 0 ? ['', ...pages] : []),
    ...troubleLines(run),
  ];
}

/** The room for a view that is printed once. */
export const printRoom = (): Room => ({ rows: 100, columns: process.stdout.columns || Number.POSITIVE_INFINITY });
