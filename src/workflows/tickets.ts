import { condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Ticket } from '../dag/pool.ts';
import { SIGNALS } from '../dag/protocol.ts';
import { localActivities } from './activities.ts';

export const grantedSignal = defineSignal<[id: string, slots: number]>(SIGNALS.granted);

/** A Reset can drop a grant and a person can terminate a pool, so a request is repeated now and then. */
const ASK_AGAIN_MS = 5 * 60_000;
const WORTH_MENTIONING_MS = 2000;

/** Each workflow has its own copy of this module. */
const granted = new Map<string, number>();

export const listenForGrants = (): void => setHandler(grantedSignal, (id, slots) => void granted.set(id, slots));

interface Waiting {
  isInterrupted(): boolean;
  /** Called when the grant does not come at once. */
  onQueued(): void;
  /** When to give up, in epoch milliseconds. */
  until?: number;
}

export const askForSlots = (pool: string, ticket: Omit<Ticket, 'workflowId'>): Promise<void> =>
  localActivities(`queue in ${pool}`).tellPool(pool, { take: { ...ticket, workflowId: workflowInfo().workflowId } });

/** Waits for slots in a pool, and says whether they came. Free the ticket either way. */
export async function takeSlots(
  pool: string,
  ticket: Omit<Ticket, 'workflowId'>,
  { isInterrupted, onQueued, until = Number.POSITIVE_INFINITY }: Waiting,
): Promise<boolean> {
  const isGranted = () => granted.get(ticket.id) === ticket.slots;
  const isOver = () => isGranted() || isInterrupted();
  const timer = { summary: `wait for ${pool}` };
  granted.delete(ticket.id);
  while (!isOver() && Date.now() < until) {
    await askForSlots(pool, ticket);
    if (await condition(isOver, WORTH_MENTIONING_MS, timer)) break;
    onQueued();
    await condition(isOver, Math.max(1, Math.min(ASK_AGAIN_MS, until - Date.now())), timer);
  }
  return isGranted();
}

export async function freeSlots(pool: string, id: string): Promise<void> {
  granted.delete(id);
  await localActivities(`leave ${pool}`).tellPool(pool, { free: id });
}
