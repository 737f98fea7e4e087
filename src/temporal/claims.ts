import { type Client, QueryNotRegisteredError, WorkflowNotFoundError } from '@temporalio/client';
import { QUERIES } from '../dag/protocol.ts';
import { runStatusOf } from './runs.ts';

const DEADLINE_MS = 20_000;

/** Whether the workflow's current execution is open. It throws when Temporal does not say. */
export async function isOpenWorkflow(client: Client, workflowId: string): Promise<boolean> {
  try {
    const { status } = await client.withDeadline(Date.now() + DEADLINE_MS, () =>
      client.workflow.getHandle(workflowId).describe(),
    );
    return runStatusOf({ status }) === 'running';
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

/**
 * The ids of the attempts and pool tickets that a workflow holds now. Only a clear answer means "none": any error is
 * thrown, because taking it for a closed run would stop a healthy driver.
 */
export async function claimsOf(client: Client, workflowId: string): Promise<Set<string>> {
  if (!(await isOpenWorkflow(client, workflowId))) return new Set();
  try {
    const query = () => client.workflow.getHandle(workflowId).query<string[]>(QUERIES.claims);
    return new Set(await client.withDeadline(Date.now() + DEADLINE_MS, query));
  } catch (error) {
    // The SDK gives this class to every failed query, a replay error included.
    if (error instanceof QueryNotRegisteredError && /did not register a handler/.test(error.message)) return new Set();
    throw error;
  }
}
