import { toMillis } from '../duration.ts';
import type { Config } from './define.ts';

/** The config's `timing` and `keep` with their defaults, in milliseconds. */
export const timingOf = ({ timing, keep }: Config) => ({
  heartbeatMs: toMillis(timing?.heartbeat ?? '60s'),
  reapMs: toMillis(timing?.reap ?? '30s'),
  stuckAfterMs: toMillis(timing?.stuckAfter ?? '15m'),
  keepFailedPodsMs: toMillis(keep?.failedPods ?? '24h'),
  keepUnrecordedSuccessMs: toMillis(keep?.unrecordedSuccess ?? '30d'),
});
