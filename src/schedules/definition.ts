import type { ScheduleOptions, ScheduleSummary } from '@temporalio/client';
import type { Dag } from '../dag/define.ts';
import { calendarOf, runIdPrefix } from '../dag/identity.ts';
import { shortHash } from '../names.ts';
import { catchUpOf, startOf } from './declared.ts';
import { specOf } from './spec.ts';

/** Temporal allows a calendar's comment 200 characters. */
const CRON_IN_COMMENT = 80;
const REMEMBERED_REVISIONS = 10;

export const revisionOf = (dag: Dag): string =>
  shortHash([calendarOf(dag), startOf(dag), catchUpOf(dag), dag.options.schedule?.params], 8);

/** What a schedule was made from. It is kept in a calendar's comment, which lists show and a pause leaves alone. */
interface Stamp {
  /** The first year of its DST corrections. */
  year: number;
  /** The current revision, then those that it replaced. */
  revisions: string[];
}

export function stampOf({ spec }: Pick<ScheduleSummary, 'spec'>): Stamp {
  const [, year = 0, revisions] = / \((\d{4}): ([\da-f ]+)\)$/.exec(spec?.calendars?.[0]?.comment ?? '') ?? [];
  return { year: Number(year), revisions: revisions?.split(' ') ?? [] };
}

/** All of a DAG's schedule but its state. `revisions` are those that it replaces. */
export function definitionOf(installation: string, dag: Dag, { year, revisions }: Stamp) {
  const calendar = calendarOf(dag);
  const spec = specOf(calendar, year);
  const kept = [...new Set([revisionOf(dag), ...revisions])].slice(0, REMEMBERED_REVISIONS);
  const cron = calendar.cron.trim().replace(/\s+/g, ' ').slice(0, CRON_IN_COMMENT);
  const comment = `${cron} (${year}: ${kept.join(' ')})`;
  return {
    spec: {
      ...spec,
      calendars: spec.calendars.map((each) => ({ ...each, comment })),
      ...(startOf(dag) > 0 && { startAt: new Date(startOf(dag)) }),
    },
    action: {
      type: 'startWorkflow',
      workflowType: dag.name,
      taskQueue: installation,
      workflowId: runIdPrefix(installation, dag.name),
      args: [{ params: dag.options.schedule?.params ?? {} }],
    },
    // Runs queue on the DAG's own lock. Every other policy drops a tick, or hides it in a buffer.
    policies: { overlap: 'ALLOW_ALL', catchupWindow: catchUpOf(dag), pauseOnFailure: false },
  } satisfies Partial<ScheduleOptions>;
}
