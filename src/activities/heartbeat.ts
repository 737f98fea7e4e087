import { activityInfo, heartbeat } from '@temporalio/activity';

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
