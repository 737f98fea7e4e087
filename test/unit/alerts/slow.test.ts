import { expect, test, vi } from 'vitest';
import { StallWatcher } from '../../../src/activities/stall-watcher.ts';
import { ANNOTATIONS } from '../../../src/labels.ts';
import { Watchdog } from '../../../src/workflows/watchdog.ts';

// A stage is never slow in under ten minutes, so this joins the follower to the watchdog without Temporal.
const { raiseAlert } = vi.hoisted(() => ({ raiseAlert: vi.fn() }));
vi.mock('../../../src/workflows/activities.ts', () => ({ activities: () => ({ raiseAlert }) }));
vi.mock('@temporalio/workflow', () => ({
  workflowInfo: () => ({ workflowId: 'orders-1' }),
  condition: () => new Promise(() => {}),
}));

const MINUTE_MS = 60_000;

async function noticeAfter(minutes: number) {
  const running = { startedAt: new Date(Date.now() - minutes * MINUTE_MS).toISOString() };
  const pod: any = {
    metadata: { annotations: { [ANNOTATIONS.container]: 'job' } },
    status: { containerStatuses: [{ name: 'job', state: { running } }] },
  };
  const [services, view]: any[] = [{ archiver: { record() {} } }, { cluster: {}, executorsOf: () => [] }];
  const request: any = { pod: {}, limits: {}, slowAfterMs: 30 * MINUTE_MS };
  return (await new StallWatcher(services, view, request).assess(pod, 'ready')).notice;
}

test('a driver that runs far longer than usual raises `slow` at once, and once', async () => {
  expect(await noticeAfter(29)).toBeUndefined();
  const notice = { ...(await noticeAfter(31)), since: Date.now() };
  const run: any = {
    plan: {
      run: { dag: 'orders' },
      settings: { hasAlerts: true, stuckAfterMs: 15 * MINUTE_MS },
      stages: [{ after: [] }],
    },
    state: { raised: [], stages: [{ name: 'load', status: 'running', attempts: [], notice }] },
  };
  const watchdogs = [new Watchdog(run, false), new Watchdog(run, false)];
  for (const watchdog of watchdogs) void watchdog.watch();
  await expect.poll(() => watchdogs.every(({ isIdle }) => isIdle)).toBe(true);
  expect(raiseAlert).toHaveBeenCalledExactlyOnceWith(
    expect.objectContaining({
      event: 'slow',
      stage: 'load',
      message: 'Stage "load" is slow. It has run for more than 30m, far longer than usual.',
    }),
  );
});
