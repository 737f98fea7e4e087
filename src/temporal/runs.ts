import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { INTERNAL_TYPES, MEMO_KEY, type RunMemo } from '../dag/protocol.ts';

/** How the run's latest execution stands in Temporal. */
export type RunStatus = 'running' | 'succeeded' | 'failed' | 'cancelled' | 'terminated' | 'timed-out';

/** What Temporal's list says of a run, with no worker involved. */
export interface RunSummary extends RunMemo {
  /** The workflow id. */
  id: string;
  /** Temporal's id of the latest execution. */
  execution: string;
  dag: string;
  status: RunStatus;
  startedAt: number;
  endedAt?: number;
}

const STATUSES: Record<string, RunStatus> = {
  COMPLETED: 'succeeded',
  FAILED: 'failed',
  CANCELLED: 'cancelled',
  TERMINATED: 'terminated',
  TIMED_OUT: 'timed-out',
};

/** A string as a literal in a visibility query. */
export const quoted = (text: string): string => `'${text.replace(/[\\']/g, '\\$&')}'`;

export const runStatusOf = (info: Pick<WorkflowExecutionInfo, 'status'>): RunStatus =>
  STATUSES[info.status.name] ?? 'running';

/** Undefined for a run that has no plan: it has just started, or its input was refused. */
export function summaryOf(
  info: Pick<WorkflowExecutionInfo, 'memo' | 'workflowId' | 'runId' | 'type' | 'status' | 'startTime' | 'closeTime'>,
): RunSummary | undefined {
  const memo = info.memo?.[MEMO_KEY] as RunMemo | undefined;
  if (!memo) return undefined;
  const times = { startedAt: info.startTime.getTime(), ...(info.closeTime && { endedAt: info.closeTime.getTime() }) };
  return { ...memo, id: info.workflowId, execution: info.runId, dag: info.type, status: runStatusOf(info), ...times };
}

export interface RunFilter {
  dag?: string | undefined;
  /** A further visibility condition. */
  where?: string | undefined;
}

/**
 * The latest execution of each run, open runs first and then by most recent end. It uses only Temporal's own search
 * attributes, so it works in any namespace, and lags a change by up to a few seconds.
 */
export async function* listRuns(
  client: Client,
  taskQueue: string,
  { dag, where }: RunFilter = {},
): AsyncGenerator<RunSummary> {
  const conditions = [
    `TaskQueue = ${quoted(taskQueue)}`,
    dag === undefined
      ? `WorkflowType NOT IN (${Object.values(INTERNAL_TYPES).map(quoted)})`
      : `WorkflowType = ${quoted(dag)}`,
    "ExecutionStatus != 'ContinuedAsNew'",
    ...(where ? [`(${where})`] : []),
  ];
  const seen = new Set<string>();
  for await (const info of client.workflow.list({ query: conditions.join(' AND '), pageSize: 200 })) {
    const summary = summaryOf(info);
    if (!summary || seen.has(summary.id)) continue;
    seen.add(summary.id);
    yield summary;
  }
}
