import { defineSearchAttributeKey } from '@temporalio/common';
import { ActivityFailure, workflowInfo } from '@temporalio/workflow';
import type { PlanReply } from '../activities/contract.ts';
import type { Plan, RunIdentity } from '../dag/plan.ts';
import type { RunResult } from '../dag/protocol.ts';
import { activities } from './activities.ts';

const SCHEDULED_AT = defineSearchAttributeKey('TemporalScheduledStartTime', 'DATETIME');

/** Shows the planner's own words, and not "Activity task failed". */
export function unwrapped(error: unknown): never {
  throw error instanceof ActivityFailure ? error.cause : error;
}

export function plan(input: unknown, run?: RunIdentity): Promise<PlanReply> {
  const { workflowType, workflowId, startTime, typedSearchAttributes } = workflowInfo();
  const scheduled = typedSearchAttributes.get(SCHEDULED_AT);
  // The UI copies search attributes into a run that a person starts from another. Only a schedule's own id ends in its time.
  const isScheduled = scheduled && workflowId.endsWith(`${scheduled.toISOString().slice(0, 19)}Z`);
  const request = {
    dag: workflowType,
    input,
    run,
    startedAt: startTime.getTime(),
    scheduledAt: isScheduled ? scheduled.getTime() : undefined,
  };
  return activities('plan', { startToCloseTimeout: '30s' }).planRun(request).catch(unwrapped);
}

export const planAgain = async (run: RunResult): Promise<Plan> =>
  ((await plan(run.input, run.plan.run)) as { plan: Plan }).plan;
