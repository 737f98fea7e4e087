import { ApplicationFailure } from '@temporalio/common';
import { timingOf } from '../config/timing.ts';
import type { PoolMessage } from '../dag/pool.ts';
import { FAILURE_TYPES, INTERNAL_TYPES, SIGNALS } from '../dag/protocol.ts';
import type { PodRef } from '../dag/state.ts';
import { claimsOf } from '../temporal/claims.ts';
import { alertActivities } from './alerts.ts';
import { backfillActivities } from './backfill.ts';
import type {
  CreateRequest,
  FollowRequest,
  InExecution,
  Outcome,
  ReleaseBatch,
  StageRef,
  WasReset,
} from './contract.ts';
import { createPod } from './create.ts';
import { currentWorkflow } from './definitions.ts';
import { followPod } from './follow.ts';
import { functionActivities } from './functions.ts';
import { beating, unlessStopped } from './heartbeat.ts';
import { Pacing } from './pacing.ts';
import { planActivities } from './plan.ts';
import { type PodServices, releasePod, stopPod } from './release.ts';

/** Does no work for a workflow that has not yet noticed that it was reset. */
const stageWork = <Request, Reply extends object>(activity: (request: Request) => Promise<Reply>) =>
  beating(async (request: Request & InExecution): Promise<Reply | WasReset> => {
    const { runId } = currentWorkflow();
    if (runId !== request.execution) return { resetTo: runId };
    const reply = await activity(request);
    const { verdict } = reply as Partial<Outcome>;
    if (!verdict || verdict.cause === 'succeeded' || verdict.cause === 'superseded') return reply;
    // The same reply, as a failure, so that the attempt shows red in the Temporal UI's timeline.
    const failure = ApplicationFailure.create({
      type: FAILURE_TYPES.attempt,
      message: `${verdict.cause}: ${verdict.message}`,
      details: [reply],
      nonRetryable: true,
      category: 'BENIGN',
    });
    throw Object.assign(failure, { stack: '' });
  });

export function createActivities(services: PodServices) {
  const { temporal, project } = services;
  const pacing = new Pacing();

  const { planRun, planJob } = planActivities(services);
  const functions = functionActivities(services);
  return {
    ...alertActivities(services),
    ...backfillActivities(services),
    planRun,
    planJob,
    createPod: stageWork((request: CreateRequest) =>
      unlessStopped(pacing.create(request.target.cluster, () => createPod(services, request))),
    ),
    followPod: stageWork((request: FollowRequest) => followPod(services, request)),
    stopPod: beating((pod: PodRef) => stopPod(services, pod)),
    releasePods: beating((batch: ReleaseBatch) =>
      unlessStopped(pacing.release(batch, (pod) => releasePod(services, pod))),
    ),
    prepareStage: stageWork((ref: StageRef) => unlessStopped(functions.prepareStage(ref))),
    runTask: stageWork(functions.runTask),
    look: stageWork((ref: StageRef) => unlessStopped(functions.look(ref))),
    currentExecution: async () => currentWorkflow().runId,

    async tellPool(pool: string, message: PoolMessage): Promise<void> {
      const workflowId = `${INTERNAL_TYPES.pool}/${project.name}/${pool}`;
      const args = [{ checkMs: timingOf(project.config).reapMs }];
      await temporal.workflow.signalWithStart(INTERNAL_TYPES.pool, {
        workflowId,
        taskQueue: project.name,
        args,
        signal: SIGNALS.pool,
        signalArgs: [message],
      });
    },

    /** The tickets that their workflows no longer claim. A workflow that does not answer keeps its own. */
    async abandonedTickets(ticketsByWorkflow: [workflowId: string, tickets: string[]][]): Promise<string[]> {
      const abandoned = ticketsByWorkflow.map(async ([workflowId, tickets]) => {
        const claims = await claimsOf(temporal, workflowId).catch(() => new Set(tickets));
        return tickets.filter((ticket) => !claims.has(ticket));
      });
      return (await Promise.all(abandoned)).flat();
    },
  };
}

export type Activities = ReturnType<typeof createActivities>;
