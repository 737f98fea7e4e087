import { type Client, type ScheduleDescription, ScheduleNotFoundError, type ScheduleSummary } from '@temporalio/client';
import { runIdPrefix } from '../dag/identity.ts';
import { MEMO_KEY } from '../dag/protocol.ts';

/** The memo that marks a schedule as ours. Temporal keeps it through every update. */
export interface ScheduleMemo {
  installation: string;
  dag: string;
  /** In epoch milliseconds. */
  createdAt: number;
}

type Owned<Schedule> = Schedule & ScheduleMemo;

export const scheduleId = runIdPrefix;

function owned<Schedule extends Pick<ScheduleSummary, 'memo'>>(
  schedule: Schedule,
  installation: string,
): Owned<Schedule> | undefined {
  const memo = schedule.memo?.[MEMO_KEY] as ScheduleMemo | undefined;
  return memo?.installation === installation ? { ...schedule, ...memo } : undefined;
}

/** An installation's schedules by DAG, in one request for each thousand. It lags a change by a few seconds. */
export async function listSchedules(temporal: Client, installation: string) {
  const byDag = new Map<string, Owned<ScheduleSummary>>();
  for await (const summary of temporal.schedule.list({ pageSize: 1000 })) {
    const schedule = owned(summary, installation);
    if (schedule) byDag.set(schedule.dag, schedule);
  }
  return byDag;
}

/** Undefined when the DAG has no schedule, or someone else's schedule has its id. */
export async function describeSchedule(
  temporal: Client,
  installation: string,
  dag: string,
): Promise<Owned<ScheduleDescription> | undefined> {
  try {
    return owned(await temporal.schedule.getHandle(scheduleId(installation, dag)).describe(), installation);
  } catch (error) {
    if (error instanceof ScheduleNotFoundError) return undefined;
    throw error;
  }
}

/** Temporal does not say when a schedule was resumed, so the note does. */
export const resumeNote = (now: number): string => `Resumed at ${new Date(now).toISOString()}`;

export const resumedAt = ({ state }: Pick<ScheduleSummary, 'state'>): number =>
  Date.parse(/^Resumed at (\S+)$/.exec(state.note ?? '')?.[1] ?? '') || 0;
