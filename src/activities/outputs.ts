import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, ServiceError } from '@temporalio/client';
import type { StageDefinition } from '../dag/define.ts';
import { QUERIES } from '../dag/protocol.ts';
import type { Outputs } from '../dag/render.ts';
import { backoffMillis } from '../duration.ts';
import { remember } from '../remember.ts';
import type { StageRef } from './contract.ts';
import { currentWorkflow } from './definitions.ts';
import { unlessStopped } from './heartbeat.ts';
import type { Services } from './services.ts';

const TRIES = 30;
/** Temporal queues one query at a time for a busy workflow, so the items of a fan-out share one answer. */
const answers = remember<Outputs>(50);

/** Outputs are fetched and not passed in, so that history holds each of them once. */
export async function outputsFor(
  { temporal }: Services,
  { outputsVersion }: StageRef,
  stage: StageDefinition,
): Promise<Outputs> {
  const before = new Set(stage.options.after as StageDefinition[] | undefined);
  if (outputsVersion === undefined || before.size === 0) {
    for (const { options } of before) for (const earlier of options.after ?? []) before.add(earlier as StageDefinition);
    return Object.fromEntries([...before].map(({ name }) => [name, null]));
  }
  const key = JSON.stringify([currentWorkflow().runId, stage.name, outputsVersion]);
  // A user's function may change what it is given.
  return structuredClone(await unlessStopped(answers(key, () => ask(temporal, stage.name))));
}

/** Tried again here, because a task's activity is not, and its function has not yet been called. */
async function ask(temporal: Client, stage: string): Promise<Outputs> {
  const { workflowId, runId } = currentWorkflow();
  for (let retry = 0; ; retry++) {
    try {
      return await temporal.workflow.getHandle(workflowId, runId).query<Outputs, [string]>(QUERIES.outputs, stage);
    } catch (error) {
      if (!(error instanceof ServiceError) || retry === TRIES) throw error;
      await sleep(backoffMillis(retry, 100, 5000, Math.random()), undefined, { ref: false });
    }
  }
}
