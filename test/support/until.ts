import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `look` gives something. A server that is down is only a reason to look again. */
export async function until<T>(look: () => T | Promise<T>, limitMs: number): Promise<T | undefined> {
  const deadline = Date.now() + limitMs;
  do {
    const found = await Promise.resolve()
      .then(look)
      .catch(() => undefined);
    if (found) return found;
    await sleep(200);
  } while (Date.now() < deadline);
  return undefined;
}
