import {
  ActivityCancellationType,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { AlertActivities } from '../activities/alerts.ts';
import {
  type Delivery,
  type Incident,
  type Raise,
  type Resolution,
  raise,
  resolve,
  SEND_TIMEOUT_MS,
  SIGNALS,
  tend,
} from '../alerts/incident.ts';

const { deliverAlert } = proxyActivities<AlertActivities>({
  startToCloseTimeout: SEND_TIMEOUT_MS + 5000,
  // The activity decides when to give up, so that an alert which waited days for a worker still gets a try.
  retry: { initialInterval: '1s', maximumInterval: '1m' },
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
});

/** Holds the open alerts of one run or DAG and delivers them, each channel on its own. It ends when none is left. */
export async function alert(incident: Incident = { entries: [], outbox: [] }): Promise<void> {
  const sending = new Set<string>();
  const deliveries = new CancellationScope();
  const clock = () => ({ now: Date.now(), newId: uuid4 });
  const queuedFor = (channel: string) => incident.outbox.find((delivery) => delivery.channel === channel);
  const isFull = () => workflowInfo().continueAsNewSuggested;
  const isDone = () => incident.entries.length === 0 && incident.outbox.length === 0;
  const idleChannel = () => incident.outbox.find(({ channel }) => !sending.has(channel))?.channel;

  setHandler(defineSignal<[Raise]>(SIGNALS.raise), (raised) => raise(incident, raised, clock()));
  setHandler(defineSignal<[Resolution]>(SIGNALS.resolve), (resolution) => resolve(incident, resolution, clock()));

  async function send(delivery: Delivery): Promise<void> {
    sending.add(delivery.channel);
    const isSettled = await deliverAlert(delivery).then(
      () => true,
      () => !deliveries.consideredCancelled,
    );
    if (isSettled) incident.outbox = incident.outbox.filter((queued) => queued !== delivery);
    sending.delete(delivery.channel);
  }

  await deliveries.run(async () => {
    while (!isFull()) {
      const waitMs = tend(incident, Date.now()) - Date.now();
      for (let channel = idleChannel(); channel; channel = idleChannel()) void send(queuedFor(channel) as Delivery);
      if (isDone()) return;
      const hasWork = () => isFull() || isDone() || idleChannel() !== undefined;
      if (Number.isFinite(waitMs)) await condition(hasWork, waitMs);
      else await condition(() => hasWork() || incident.entries.length > 0);
    }
  });
  // A delivery between two tries ends at once and is carried over. One under way is awaited, so it is not sent twice.
  deliveries.cancel();
  await condition(() => sending.size === 0);
  if (!isDone()) await continueAsNew(incident);
}
