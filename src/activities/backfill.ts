import { cancellationSignal } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { headOf, oneLine } from '../alerts/text.ts';
import { describeRun, readRun, waitForRun } from '../client/inspect.ts';
import { startUnlessOpen } from '../client/start.ts';
import type { DateOutcome, DateRequest } from '../dag/backfill.ts';
import type { RunInput } from '../dag/protocol.ts';
import { SparkdagError } from '../problems.ts';
import { beating } from './heartbeat.ts';
import type { Services } from './services.ts';

const MESSAGE_LENGTH = 200;

const failure = (message: string): string => headOf(oneLine(message), MESSAGE_LENGTH);

export function backfillActivities(session: Pick<Services, 'project' | 'temporal'>) {
  async function start({ dag, params, parallel, rerun, since, tick, id }: DateRequest): Promise<void> {
    const known = await describeRun(session, id);
    // A run that ended after the backfill began is the date's outcome, which makes this safe to repeat.
    if (known && (known.endedAt ?? Number.POSITIVE_INFINITY) >= since) return;
    if (known?.status === 'succeeded' && !rerun) return;
    // An invalid DAG must fail here, and not as a new execution that hides the old outcome.
    session.project.dag(dag);
    const input: RunInput = { date: tick, params, backfill: { parallel } };
    const earlier = known && !rerun ? await readRun(session, id) : undefined;
    if (earlier?.unread) throw new Error(earlier.unread);
    const resume = earlier?.result && { plan: earlier.result.plan, state: earlier.result.state };
    await startUnlessOpen(session, dag, id, resume ? [input, { ...resume, commands: [{ type: 'retry' }] }] : [input]);
  }

  return {
    /** Makes sure that the date has a run to follow. Returns an outcome only when it cannot. */
    async startBackfillDate(request: DateRequest): Promise<DateOutcome | undefined> {
      try {
        await start(request);
        return undefined;
      } catch (error) {
        if (!(error instanceof SparkdagError)) throw error;
        return { status: 'failed', message: failure(error.message) };
      }
    },

    followBackfillDate: beating(async (id: string): Promise<DateOutcome> => {
      try {
        const run = await waitForRun(session, id, { signal: cancellationSignal() });
        if (run.status === 'succeeded') return { status: 'succeeded' };
        const status = run.status === 'cancelled' ? 'cancelled' : 'failed';
        return { status, message: failure(run.failure ?? run.status) };
      } catch (error) {
        if (!(error instanceof SparkdagError)) throw error;
        return { status: 'failed', message: failure(error.message) };
      }
    }),

    /** Leaves a run that the backfill only waited for, such as tonight's. */
    async cancelBackfillDate({ id, since }: DateRequest): Promise<void> {
      const run = await describeRun(session, id);
      if (run?.status !== 'running' || run.startedAt < since) return;
      const { result } = await readRun(session, id);
      if (result && !result.input.backfill) return;
      try {
        await session.temporal.workflow.getHandle(id).cancel();
      } catch (error) {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      }
    },
  };
}
