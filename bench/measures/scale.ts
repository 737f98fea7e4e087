import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import type { KubeApi } from '../../src/kubernetes/api.ts';
import { independent, startAlone } from '../alone.ts';
import { LOG_STREAMS_OPEN_MS } from '../contenders/ours.ts';
import { repeat, type Solo } from '../measure.ts';
import { peakRssMegabytes, rssMegabytes, sum } from '../proc.ts';

const FEW = 20;
const RUNS = 2;
/** The longest round of the worker's periodic work, in which it lists its pods once. A shorter window hits or misses that. */
const ROUND_SECONDS = 300;
const READINGS = 15;

/**
 * The worker's requests so far. It is the sandbox's only client with a service account, so the API server counts it
 * under that flow schema. Flow control leaves out requests for logs, which only the worker makes.
 */
async function workerRequests(kube: KubeApi): Promise<number> {
  const metrics = await kube.request<string>('GET', '/metrics');
  const total = (series: string) =>
    sum([...metrics.matchAll(new RegExp(`^${series}.* (\\S+)$`, 'gm'))].map(([, value]) => Number(value)));
  const dispatched = total('apiserver_flowcontrol_dispatched_requests_total{flow_schema="service-accounts"');
  if (!dispatched) throw new Error("The API server's metrics show no request from the worker.");
  return dispatched + total('apiserver_request_total{.*subresource="log"');
}

/** Activities that timed out or were tried again, whether they have ended or are still pending. */
async function retriesOf(handle: WorkflowHandle): Promise<number> {
  const [{ raw }, { events }] = await Promise.all([handle.describe(), handle.fetchHistory()]);
  const tries = [...(raw.pendingActivities ?? []), ...events!.map((one) => one.activityTaskStartedEventAttributes)];
  const timeouts = events!.filter((one) => one.activityTaskTimedOutEventAttributes);
  return tries.filter((one) => (one?.attempt ?? 0) > 1).length + timeouts.length;
}

/** One worker's memory with 2,000 live drivers. They are left running, so it has to be the sandbox's last use. */
export const scale: Solo = async (sandbox, { quick }) => {
  const size = quick ? 300 : 2000;
  const few = independent('few', FEW, 'sleep=1h');
  const many = independent('many', (size - FEW) / RUNS, 'sleep=1h');
  const { started, observer } = await startAlone(sandbox, [few, many]);
  const worker = started.workers[0]!;
  const seconds = quick ? 30 : ROUND_SECONDS;

  async function steady(drivers: number) {
    await observer.running(drivers);
    await sleep(LOG_STREAMS_OPEN_MS);
    const before = await workerRequests(sandbox.kube);
    const rss = await repeat(READINGS, () => sleep((seconds * 1000) / READINGS).then(() => rssMegabytes(worker.pid)));
    return { rss, rate: ((await workerRequests(sandbox.kube)) - before) / seconds };
  }

  try {
    await started.launch(few);
    const light = await steady(FEW);
    await repeat(RUNS, () => started.launch(many));
    const heavy = await steady(size);
    const details = {
      peakMb: peakRssMegabytes(worker.pid),
      mbAt20: light.rss.at(-1),
      requestsPerSecondAt20: light.rate,
      requestsPerSecond: heavy.rate,
      activityRetries: sum(await Promise.all(started.handles.map(retriesOf))),
      extraDrivers: observer.drivers.length - size,
      stoppedDrivers: observer.drivers.filter(({ isRunning }) => !isRunning).length,
    };
    return { samples: heavy.rss, size, details };
  } finally {
    observer.close();
    await worker.kill();
  }
};
