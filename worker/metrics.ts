import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Services } from '../src/activities/services.ts';
import { alertDeliveries, DELIVERY_OUTCOMES } from '../src/alerts/metrics.ts';
import { channelsOf } from '../src/alerts/send.ts';
import type { RunEvent } from '../src/dag/events.ts';
import { calendarOf } from '../src/dag/identity.ts';
import { latestTick, tickBefore } from '../src/dag/ticks.ts';
import { LOSS_REASONS, logsLost, logsWaiting } from '../src/logs/metrics.ts';
import { messageOf } from '../src/problems.ts';
import { CAUSES } from '../src/restart/causes.ts';
import { listRuns, quoted, type RunSummary } from '../src/temporal/runs.ts';

const REFRESH_MS = 60_000;
const LIST_LAG_MS = 5000;
const SUCCEEDED = "ExecutionStatus = 'Completed'";

const registry = new Registry();
for (const metric of [alertDeliveries, logsLost, logsWaiting]) registry.registerMetric<string>(metric);

const named = <Label extends string>(name: string, help: string, ...labelNames: Label[]) => ({
  name: `sparkdag_${name}`,
  help,
  labelNames,
  registers: [registry],
});
const buckets = [10, 60, 300, 900, 1800, 3600, 7200, 14_400, 28_800, 86_400];

const ready = new Gauge(named('worker_ready', '1 while this worker takes work.'));
const invalidDags = new Gauge(named('dag_invalid', '1 for each DAG that is set aside as invalid.', 'dag'));
const runsStarted = new Counter(named('runs_started_total', 'Runs that started.', 'dag'));
const runs = new Counter(named('runs_total', 'Runs that ended.', 'dag', 'status'));
const runSeconds = new Histogram({ ...named('run_duration_seconds', 'How long runs took.', 'dag'), buckets });
const stages = new Counter(named('stages_total', 'Stages that ended.', 'dag', 'status'));
const stageSeconds = new Gauge(
  named('stage_last_duration_seconds', "How long a stage's last success on this worker took.", 'dag', 'stage'),
);
const attemptsStarted = new Counter(named('attempts_started_total', 'Attempts that started.', 'dag'));
const attempts = new Counter(named('attempts_total', 'Attempts that ended.', 'dag', 'cause'));
const preemptions = new Counter(named('preemptions_total', 'Attempts lost to infrastructure.', 'dag'));
const waits = new Counter(named('waits_total', 'Waits that started.', 'dag', 'reason'));
const waitSeconds = new Histogram({ ...named('wait_duration_seconds', 'How long waits took.', 'reason'), buckets });
const lastSuccess = new Gauge(
  named('last_success_timestamp_seconds', "When a DAG's last successful run ended.", 'dag'),
);
const succeededTick = new Gauge(
  named('succeeded_tick_timestamp_seconds', "A DAG's newest tick whose whole run succeeded.", 'dag'),
);
const previousTick = new Gauge(
  named('previous_tick_timestamp_seconds', 'The tick before the latest, for each scheduled DAG.', 'dag'),
);

const lastSuccesses = new Map<string, number>();
const succeededTicks = new Map<string, number>();
let refreshAt = 0;
let refresh: (() => Promise<void>) | undefined;
let hasProcessMetrics = false;

function recordSuccess(dag: string, at: number): void {
  if (at <= (lastSuccesses.get(dag) ?? 0)) return;
  lastSuccesses.set(dag, at);
  lastSuccess.set({ dag }, at / 1000);
}

/** A backfill of an old date, or a run of a few stages, must not make the latest night look done. */
function recordSucceededRun({ dag, tick, isPartial, endedAt = 0 }: RunSummary): void {
  recordSuccess(dag, endedAt);
  const at = Date.parse(tick);
  if (isPartial || at > endedAt || at <= (succeededTicks.get(dag) ?? 0)) return;
  succeededTicks.set(dag, at);
  succeededTick.set({ dag }, at / 1000);
}

export function recordEvent(event: RunEvent): void {
  const { dag } = event;
  switch (event.type) {
    case 'run-started':
      runsStarted.inc({ dag });
      break;
    case 'run-ended':
      runs.inc({ dag, status: event.status });
      runSeconds.observe({ dag }, event.millis / 1000);
      if (event.status !== 'succeeded') break;
      recordSuccess(dag, Date.now());
      refreshAt = Math.min(refreshAt, Date.now() + LIST_LAG_MS);
      break;
    case 'stage-ended':
      stages.inc({ dag, status: event.status });
      if (event.status === 'succeeded') stageSeconds.set({ dag, stage: event.stage }, event.millis / 1000);
      break;
    case 'attempt-started':
      attemptsStarted.inc({ dag });
      break;
    case 'attempt-ended':
      attempts.inc({ dag, cause: event.cause });
      // A superseded attempt is a person's doing.
      if (CAUSES[event.cause].class === 'loss' && event.cause !== 'superseded') preemptions.inc({ dag });
      break;
    case 'wait-started':
      waits.inc({ dag, reason: event.reason });
      break;
    case 'wait-ended':
      waitSeconds.observe({ reason: event.reason }, event.millis / 1000);
  }
}

export function recordInvalidDags(names: readonly string[]): void {
  invalidDags.reset();
  for (const dag of names) invalidDags.set({ dag }, 1);
}

/**
 * Reads each DAG's last success from Temporal, and has later scrapes catch up with other workers' successes. It never
 * throws, and what it could not read is tried again then.
 */
export async function seedMetrics(services: Pick<Services, 'project' | 'temporal' | 'logger'>): Promise<void> {
  const { project, temporal, logger } = services;
  registry.setDefaultLabels({ installation: project.name });
  const dags = project.dags.filter((dag) => project.isValid(dag));
  // Prometheus sees no increase in a counter whose first sample is 1, so those that rules watch start at 0.
  for (const { name: dag } of dags) {
    for (const status of ['succeeded', 'failed', 'cancelled']) runs.inc({ dag, status }, 0);
    preemptions.inc({ dag }, 0);
  }
  for (const reason of LOSS_REASONS) logsLost.inc({ reason }, 0);
  for (const channel of channelsOf(project.config).keys()) {
    for (const outcome of DELIVERY_OUTCOMES) alertDeliveries.inc({ channel, outcome }, 0);
  }

  async function readSuccesses(since: number | undefined): Promise<void> {
    if (since !== undefined) {
      // Temporal's lists lag, so each read overlaps the one before.
      const where = `${SUCCEEDED} AND CloseTime > ${quoted(new Date(since - REFRESH_MS).toISOString())}`;
      for await (const run of listRuns(temporal, project.name, { where })) recordSucceededRun(run);
      return;
    }
    for (const { name } of dags) {
      for await (const run of listRuns(temporal, project.name, { dag: name, where: SUCCEEDED })) {
        // The list goes back by end, and a run ends after its tick.
        if ((run.endedAt ?? 0) < (succeededTicks.get(name) ?? 0)) break;
        recordSucceededRun(run);
      }
    }
  }

  refreshAt = 0;
  let readAt: number | undefined;
  refresh = async () => {
    const now = Date.now();
    if (now < refreshAt) return;
    refreshAt = now + REFRESH_MS;
    try {
      for (const dag of dags.filter(({ options }) => options.schedule)) {
        const calendar = calendarOf(dag);
        previousTick.set({ dag: dag.name }, tickBefore(calendar, latestTick(calendar, now)) / 1000);
      }
      await readSuccesses(readAt);
      readAt = now;
    } catch (error) {
      logger.warn({ reason: messageOf(error) }, "cannot read the DAGs' last successes");
    }
  };
  await refresh();
}

/** What `/metrics` serves. It never waits for Temporal. */
export async function scrape(isReady: boolean): Promise<{ contentType: string; text: string }> {
  if (!hasProcessMetrics) collectDefaultMetrics({ register: registry });
  hasProcessMetrics = true;
  ready.set(isReady ? 1 : 0);
  void refresh?.();
  return { contentType: registry.contentType, text: await registry.metrics() };
}
