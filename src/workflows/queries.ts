import { defineSearchAttributeKey } from '@temporalio/common';
import {
  CancellationScope,
  condition,
  defineQuery,
  setHandler,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';

// A query that outlives its worker reaches the next one with all the history so far. Temporal's SDK then applies events
// that no workflow task has completed, and keeps the result in its cache. A replay would apply them together with later
// ones, and at a later time, so a run that went on from there might never replay. Its next task is failed instead,
// which clears the cache, and Temporal tries that task again at once.

/** No namespace has it, so the server refuses the task that sets it. */
const REFUSED = defineSearchAttributeKey('SparkdagRedoesThisTaskAfterAnEarlyQuery', 'BOOL');
/** How long a query may wait for a worker, and clocks may differ. */
const LATE_MS = 20_000;

const position = () => {
  const { historyLength, historySize, unsafe } = workflowInfo();
  // The size and the time change only when a workflow task starts.
  return { historyLength, task: `${historySize} ${Date.now()}`, isReplaying: unsafe.isReplaying };
};

/** Each workflow has its own copy of this module. */
let last: ReturnType<typeof position> | undefined;
let mayBeAhead = false;

/** A condition is the one hook into every activation that needs nothing from the worker's options. */
export function guardAgainstEarlyQueries(): void {
  if (last) return;
  last = position();
  recordShielding();
  void CancellationScope.nonCancellable(() => condition(checkActivation));
}

/**
 * The SDK shields a non-cancellable scope's children under a flag, which it records in the task that first consults it.
 * A query that applies a cancellation whose task never completed would find no flag, and fail. This consults it now.
 */
function recordShielding(): void {
  const shield = new CancellationScope({ cancellable: false });
  new CancellationScope({ cancellable: true, parent: shield });
  shield.cancel();
}

function checkActivation(): false {
  const [before, now] = [last, position()];
  last = now;
  const hasRunAhead = now.task === before?.task && now.historyLength > before.historyLength;
  // A condition must never throw. The SDK would leave this run's pending callbacks to whichever run it activates next.
  if (now.isReplaying ? hasRunAhead : mayBeAhead) {
    mayBeAhead &&= now.isReplaying;
    upsertSearchAttributes([{ key: REFUSED, value: true }]);
  }
  return false;
}

/** Sets a query's handler. A task that had only just started when the query replayed it may yet fail. */
export function answer<Args extends unknown[]>(name: string, description: string, handler: (...args: Args) => unknown) {
  const noting = (...args: Args) => {
    const { unsafe, taskTimeoutMs } = workflowInfo();
    mayBeAhead ||= Boolean(last?.isReplaying) && unsafe.now() - Date.now() < taskTimeoutMs + LATE_MS;
    return handler(...args);
  };
  setHandler(defineQuery<unknown, Args>(name), noting, { description });
}
