import type { Client } from '@temporalio/client';

/** Temporal remembers a poller for five minutes, but a live one comes back within its one-minute poll. */
const POLLED_WITHIN_MS = 120_000;
const WORKFLOW_TASK_QUEUE = 1;

/** The identities of the workers that poll a task queue. */
export async function pollersOf(temporal: Client, taskQueue: string, now = Date.now()): Promise<string[]> {
  const { pollers } = await temporal.workflowService.describeTaskQueue({
    namespace: temporal.options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: WORKFLOW_TASK_QUEUE,
  });
  return pollers
    .filter(({ lastAccessTime }) => now - Number(lastAccessTime?.seconds) * 1000 < POLLED_WITHIN_MS)
    .map(({ identity }) => identity ?? '');
}
