import {
  type ActivityOptions,
  condition,
  proxyActivities,
  proxyLocalActivities,
  proxySinks,
  type Sinks,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.ts';
import type { RunEvent } from '../dag/events.ts';

/** Spark attempts are counted by the workflow. These retries only carry an activity past a worker or a server that is down. */
const UNTIL_DONE = { initialInterval: '200ms', maximumInterval: '5s' } as const;

/** `summary` labels the row in the Temporal UI's timeline. */
export const activities = (summary: string, options: ActivityOptions = {}) =>
  proxyActivities<Activities>({
    summary: summary.slice(0, 120),
    startToCloseTimeout: '1m',
    retry: UNTIL_DONE,
    ...options,
  });

export const localActivities = (summary: string) =>
  proxyLocalActivities<Activities>({ summary, startToCloseTimeout: '5s', retry: UNTIL_DONE });

/** Temporal's id of the execution that is really running, which history then holds. */
export const currentExecution = (): Promise<string> => localActivities('look for a Reset').currentExecution();

export interface EventSinks extends Sinks {
  sparkdag: { event(event: RunEvent): void };
}

export const { sparkdag: events } = proxySinks<EventSinks>();

/** Waits for a promise unless `isInterrupted` comes true first. The promise goes on either way. */
export async function settledUnless(promise: Promise<unknown>, isInterrupted: () => boolean): Promise<boolean> {
  let isSettled = false;
  const settle = () => {
    isSettled = true;
  };
  promise.then(settle, settle);
  await condition(() => isSettled || isInterrupted());
  return isSettled;
}
