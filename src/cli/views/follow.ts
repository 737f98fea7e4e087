import logUpdate from 'log-update';
import { type RunDetail, waitForRun } from '../../client/inspect.ts';
import { linksOf } from '../../client/links.ts';
import type { Session } from '../../client/session.ts';
import { isOpen, type StageState, type Unit } from '../../dag/state.ts';
import { durationText, namedUnits, remarkOf } from '../../report/facts.ts';
import { oneLine } from '../../report/plain.ts';
import { shellWord } from '../../shell-word.ts';
import { print, printJson } from '../options.ts';
import { headline, holdUpOf, printRoom, stageLines, troubleLines } from './run.ts';
import { clip } from './text.ts';

/** The lines that the live view needs beside its stages. */
const FRAME_LINES = 6;

function progressOf(unit: Unit | StageState, now: number): string {
  const attempt = unit.status === 'pending' ? 0 : (unit.attempts.at(-1)?.number ?? 0);
  // A fan-out's counts change with every item, and each item has a line of its own.
  const remark = 'items' in unit && unit.status === 'running' ? '' : remarkOf(unit);
  const took = unit.endedAt === undefined ? '' : durationText(unit, now);
  return [unit.status, took && `(${took})`, attempt > 1 && `on attempt ${attempt}`, remark && `- ${remark}`]
    .filter(Boolean)
    .join(' ');
}

/** For a pipe or a CI log: each call returns a line for whatever has changed since the one before. */
export function changeLog(): (run: RunDetail, now: number) => string[] {
  const told = new Map<string, string>();
  return (run, now) => {
    // While a retried run plans again it still holds its old failures, which would read as new ones.
    const isCurrent = run.status !== 'running' || run.result?.state.stages.some(isOpen);
    const units = run.result && isCurrent ? namedUnits(run.result.state) : [];
    const news = units.map(({ name, unit }) => [`${name}: `, progressOf(unit, now)] as const);
    return [['', holdUpOf(run) ?? ''] as const, ...news].flatMap(([subject, text]) => {
      const before = told.get(subject) ?? 'pending';
      told.set(subject, text);
      return text === before || text === '' ? [] : [oneLine(subject + text)];
    });
  };
}

function frame(run: RunDetail, now: number): string {
  const room = { rows: Math.max(1, (process.stdout.rows || 24) - FRAME_LINES), columns: process.stdout.columns || 80 };
  const holdUp = holdUpOf(run);
  const stages = run.result ? stageLines(run.result.state, now, room) : [];
  return ['', ...stages, headline(run, now), ...(holdUp ? [clip(holdUp, room.columns * 2)] : [])].join('\n');
}

/** Shows a run until it closes, then its failures. Sets exit code 1 unless it succeeded. */
export async function followRun(session: Session, id: string, { json }: { json?: boolean | undefined } = {}) {
  const isLive = process.stdout.isTTY && process.env.TERM !== 'dumb' && !json;
  const changes = changeLog();
  const show = (run: RunDetail) => {
    if (isLive) return logUpdate(frame(run, Date.now()));
    const lines = changes(run, Date.now());
    if (lines.length > 0) (json ? process.stderr : process.stdout).write(`${lines.join('\n')}\n`);
  };
  const leave = () => {
    process.stderr.write(`\nThe run goes on. To stop it: sparkdag cancel ${shellWord(id)}\n`);
    process.exit(130);
  };
  process.once('SIGINT', leave);
  const run = await waitForRun(session, id, { onProgress: show }).finally(() => {
    process.off('SIGINT', leave);
    if (isLive) logUpdate.clear();
  });
  if (run.status !== 'succeeded') process.exitCode = 1;
  if (json) printJson({ ...run, links: linksOf(session, run) });
  else {
    const now = run.endedAt ?? Date.now();
    const stages = isLive && run.result ? ['', ...stageLines(run.result.state, now, printRoom())] : changes(run, now);
    print([...stages, headline(run, now), ...troubleLines(run)].join('\n'));
  }
  return run;
}
