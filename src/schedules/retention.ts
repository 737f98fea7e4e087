import type { Client } from '@temporalio/client';

/** How long Temporal remembers a closed run, in milliseconds. */
export async function retentionOf(temporal: Client): Promise<number> {
  const { config } = await temporal.workflowService.describeNamespace({ namespace: temporal.options.namespace });
  return Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0) * 1000;
}
