import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 300_000;

/** Whether the condition came true within the limit. */
export async function within(limitMs: number, condition: () => unknown, everyMs = 50): Promise<boolean> {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(everyMs)) {
    if (await condition()) return true;
  }
  return false;
}

export async function until(what: string, condition: () => unknown, everyMs?: number): Promise<void> {
  if (!(await within(PATIENCE_MS, condition, everyMs))) throw new Error(`Gave up waiting for ${what}.`);
}

export async function millisOf(work: () => Promise<unknown>): Promise<number> {
  const from = performance.now();
  await work();
  return performance.now() - from;
}
