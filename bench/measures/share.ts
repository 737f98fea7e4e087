import { independent, startAlone } from '../alone.ts';
import { repeat, type Solo } from '../measure.ts';
import { cpuMillis, sum } from '../proc.ts';

/** A run's workflow tasks stay on one worker, so there are several runs. */
const RUNS = 8;

/** The lesser of two workers' shares of the activities, in per cent, by the identities in Temporal's histories. */
export const share: Solo = async (sandbox, { quick }) => {
  const workload = independent('shared', quick ? 5 : 25, 'sleep=1s');
  const size = RUNS * workload.scripts.length;
  const { started, observer } = await startAlone(sandbox, [workload], 2);
  try {
    const cpu = () => started.workers.map(({ pid }) => cpuMillis([pid]));
    const before = cpu();
    const runs = await repeat(RUNS, () => started.launch(workload));
    for (const run of runs) await run.finished();
    const cpuMs = cpu().map((millis, index) => millis - before[index]!);
    const histories = await Promise.all(started.handles.map((handle) => handle.fetchHistory()));
    const identities = histories.flatMap(({ events }) =>
      events!.flatMap((one) => one.activityTaskStartedEventAttributes?.identity ?? []),
    );
    const activities = started.workers.map(({ pid }) => identities.filter((id) => id.startsWith(`${pid}@`)).length);
    const details = { activities, cpuMs, extraDrivers: observer.drivers.length - size };
    return { samples: [(100 * Math.min(...activities)) / sum(activities)], size, details };
  } finally {
    observer.close();
    await started.stop();
  }
};
