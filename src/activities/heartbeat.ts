import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, cancelled, heartbeat } from '@temporalio/activity';

/** Tells Temporal that the worker is alive while the activity lasts. One that ends quickly sends nothing. */
export const beating =
  <Request, Reply>(activity: (request: Request) => Promise<Reply>) =>
  async (request: Request): Promise<Reply> => {
    const timer = setInterval(heartbeat, (activityInfo().heartbeatTimeoutMs ?? 60_000) / 3);
    try {
      return await activity(request);
    } finally {
      clearInterval(timer);
    }
  };

const LAST_CHANCE_MS = 2000;

/**
 * For work that is safe to abandon. A worker that is stopping answers no query, and work that outlasts it is taken up
 * again only when its heartbeat times out, so it is handed back before that.
 */
export const unlessStopped = <Result>(work: Promise<Result>): Promise<Result> =>
  Promise.race([
    work,
    cancelled().catch((reason: unknown) => sleep(LAST_CHANCE_MS).then(() => Promise.reject(reason))),
  ]);
