import {
  type Client,
  QueryNotRegisteredError,
  type WorkflowExecutionDescription,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { QUERIES } from '../dag/protocol.ts';
import { runStatusOf } from './runs.ts';

const DEADLINE_MS = 20_000;

/** The workflow's current execution, with no lag. It throws when Temporal does not say. */
export async function findWorkflow(
  client: Client,
  workflowId: string,
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await client.withDeadline(Date.now() + DEADLINE_MS, () => client.workflow.getHandle(workflowId).describe());
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

export async function isOpenWorkflow(client: Client, workflowId: string): Promise<boolean> {
  const found = await findWorkflow(client, workflowId);
  return found !== undefined && runStatusOf(found) === 'running';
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
