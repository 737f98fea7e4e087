import { setImmediate } from 'node:timers/promises';
import type { InjectedSinks, WorkerOptions } from '@temporalio/worker';
import { type Logger, pino } from 'pino';
import { createActivities } from '../src/activities/index.ts';
import type { PodServices } from '../src/activities/release.ts';
import type { Project } from '../src/config/project.ts';
import { timingOf } from '../src/config/timing.ts';
import type { RunEvent } from '../src/dag/events.ts';
import { targetsOf } from '../src/dag/targets.ts';
import { Clusters } from '../src/kubernetes/clusters.ts';
import { NamespaceViews } from '../src/kubernetes/namespace-view.ts';
import { LogArchiver } from '../src/logs/archive.ts';
import { connectTemporal, installationId } from '../src/temporal/connection.ts';
import { listRuns } from '../src/temporal/runs.ts';
import type { EventSinks } from '../src/workflows/activities.ts';
import { Chores } from './chores.ts';
import { recordEvent } from './metrics.ts';
import { reapPods, reapRecords } from './reaper.ts';

/** A follower holds a slot for hours and uses no CPU. With this many, no stop or clean-up queues behind them. */
const ACTIVITY_SLOTS = 20_000;
const RELISTS_PER_REAP = 10;
const HOUR_MS = 3_600_000;

export const createLogger = (): Logger =>
  pino({
    level: process.env.SPARKDAG_LOG_LEVEL ?? 'info',
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });

/** All that runs jobs, in sparkdag's own worker and in a team's: the activities, the watches and the reaper. */
export async function startEngine(project: Project, logger: Logger) {
  const { heartbeatMs, reapMs } = timingOf(project.config);
  const temporal = await connectTemporal(project.sandbox);
  const installation = await installationId(temporal, project.name).catch(async (error: unknown) => {
    await temporal.connection.close();
    throw error;
  });
  const clusters = new Clusters(project);
  const views = new NamespaceViews(clusters, installation, reapMs * RELISTS_PER_REAP);
  const shared = { project, temporal, clusters, views, logger, installation, isSearchable: false };
  const services: PodServices = Object.assign(shared, { archiver: new LogArchiver(shared) });
  const activities = createActivities(services);
  const chores = new Chores(logger);

  chores.once('watch the namespaces that jobs use', () => watchNamespaces(services));
  const inEveryNamespace = (chore: typeof reapPods) => () =>
    Promise.all(views.all().map((view) => chore(services, view)));
  chores.every(reapMs, 'reap pods', inEveryNamespace(reapPods));
  chores.every(reapMs * RELISTS_PER_REAP, 'reap expired records', inEveryNamespace(reapRecords));
  chores.every(HOUR_MS, 'prune archived logs', () => services.archiver.prune());

  const sinks: InjectedSinks<EventSinks> = { sparkdag: { event: { fn: (_, event) => report(logger, event) } } };
  const workerOptions = {
    taskQueue: project.name,
    activities,
    sinks,
    maxConcurrentActivityTaskExecutions: ACTIVITY_SLOTS,
    maxHeartbeatThrottleInterval: heartbeatMs / 4,
  } satisfies WorkerOptions;

  async function close(): Promise<void> {
    chores.stop();
    views.stop();
    await services.archiver.close();
    await Promise.all([clusters.close(), temporal.connection.close()]);
  }
  return { services, activities, chores, workerOptions, close };
}

/** So that the reaper sees pods that no activity of this worker has asked about. */
async function watchNamespaces({ project, views, temporal }: PodServices): Promise<void> {
  const places = Object.keys(project.config.clusters ?? { default: {} }).map((cluster) => views.of({ cluster }));
  for (const opening of places) opening.catch(() => {});
  for (const dag of [...project.dags, ...project.jobs]) {
    await setImmediate();
    if (project.isValid(dag)) await Promise.all(targetsOf(project.config, dag).map((target) => views.of(target)));
  }
  // A cluster that has left the config is out of reach.
  for await (const run of listRuns(temporal, project.name))
    await Promise.allSettled(run.places.map((place) => views.of(place)));
  await Promise.all(places);
}

function report(logger: Logger, event: RunEvent): void {
  recordEvent(event);
  const { type, workflowId, ...fields } = event;
  const isBad = ('cause' in event && event.cause !== 'succeeded') || ('status' in event && event.status === 'failed');
  logger[isBad ? 'warn' : 'info']({ run: workflowId, ...fields }, type.replace('-', ' '));
}
