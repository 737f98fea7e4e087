import { ApplicationFailure, proxyActivities } from '@temporalio/workflow';
import { runSparkJob } from 'sparkdag/workflows';
import type * as activities from './activities.ts';

const { writeInvoice } = proxyActivities<typeof activities>({ startToCloseTimeout: '1 minute' });

/** An ordinary workflow, one step of which is a Spark job. Cancelling the workflow stops the job's driver. */
export async function invoice(customer: string): Promise<string> {
  try {
    const { output } = await runSparkJob({ job: 'usage', input: { customer, rows: 100_000 } });
    return await writeInvoice(customer, (output as { cents: number }).cents);
  } catch (error) {
    // By now the job has used up its restarts.
    if (error instanceof ApplicationFailure && error.type === 'SparkJobFailed') return `No invoice. ${error.message}`;
    throw error;
  }
}
