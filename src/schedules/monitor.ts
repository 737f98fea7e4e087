import type { ScheduleDescription, ScheduleSummary } from '@temporalio/client';
import type { Services } from '../activities/services.ts';
import { loudestStage } from '../alerts/policy.ts';
import type { Trouble } from '../dag/events.ts';
import { calendarOf, identify, parseParams, runId } from '../dag/identity.ts';
import type { RunIdentity } from '../dag/plan.ts';
import { timeOf } from '../dag/ticks.ts';
import { formatMillis } from '../duration.ts';
import { mapLimited } from '../map-limited.ts';
import { shellWord } from '../shell-word.ts';
import { listRuns, quoted } from '../temporal/runs.ts';
import { catchUpOf, scheduledDags } from './declared.ts';
import { type Due, dueBetween } from './due.ts';
import { describeSchedule, listSchedules, resumedAt } from './owned.ts';
import { reconcileSchedules } from './reconcile.ts';
import { retentionOf } from './retention.ts';

const IDS_PER_QUERY = 100;
const AT_ONCE = 4;

type MonitorServices = Pick<Services, 'project' | 'temporal' | 'logger'>;
type Suspect = Due & { run: RunIdentity; id: string };

/** A worker's first look, and its last one that finished. Losing them only repeats a look. */
const looks = new WeakMap<MonitorServices, { first: number; last: number; hasWaited?: boolean }>();

/**
 * Raises what no run can, because there is no run: a skipped tick, and a deadline whose run never started. It also
 * finishes schedule changes that waited for a rollout. A look at which nothing falls due makes no request.
 */
export async function checkTicks(
  services: MonitorServices,
  raise: (trouble: Trouble) => Promise<void>,
  now = Date.now(),
): Promise<void> {
  const { project, temporal } = services;
  await reconcileSchedules(services, now);
  const look = looks.get(services) ?? { first: now, last: 0 };
  looks.set(services, look);
  const due = scheduledDags(project).flatMap((dag) => dueBetween(dag, look.last, now));
  const suspects = due.length > 0 ? await withoutRuns(services, due, look.first, now) : [];
  let mustWait = false;
  await mapLimited(new Set(suspects.map(({ dag }) => dag)), AT_ONCE, async (dag) => {
    const schedule = await describeSchedule(temporal, project.name, dag.name);
    for (const suspect of suspects) {
      if (suspect.dag !== dag || !isTrouble(suspect, schedule) || (await wasStartedByHand(services, suspect))) continue;
      // Just after an outage, Temporal gets one more look's time to catch up.
      if (isBehind(schedule, suspect.tick) && !look.hasWaited) mustWait = true;
      else await raise(troubleOf(services, suspect, schedule));
    }
  });
  look.hasWaited = mustWait;
  if (!mustWait) look.last = now;
}

const hasStarted = ({ info }: Pick<ScheduleSummary, 'info'>, tick: number): boolean =>
  info.recentActions.some(({ scheduledAt }) => scheduledAt.getTime() === tick);

/** The schedule has not come to this tick yet. */
const isBehind = (schedule: ScheduleDescription | undefined, tick: number): boolean =>
  schedule?.state.paused === false && Number(schedule.info.nextActionTimes[0]) <= tick;

/** Rules out nearly every tick with a few requests for all DAGs together. */
async function withoutRuns(services: MonitorServices, due: Due[], firstLook: number, now: number): Promise<Suspect[]> {
  const { project, temporal } = services;
  const [schedules, retention] = await Promise.all([listSchedules(temporal, project.name), retentionOf(temporal)]);
  const suspects = due.flatMap((each): Suspect[] => {
    const { dag, tick, why } = each;
    const schedule = schedules.get(dag.name);
    if (tick < Math.max(schedule?.createdAt ?? firstLook, now - retention)) return [];
    if (schedule && (hasStarted(schedule, tick) || (schedule.state.paused && why !== 'deadline'))) return [];
    const run = identify(project.name, dag, tick, parseParams(dag));
    return [{ ...each, run, id: runId(project.name, dag, run) }];
  });
  const found = new Set<string>();
  for (let start = 0; start < suspects.length; start += IDS_PER_QUERY) {
    const ids = suspects.slice(start, start + IDS_PER_QUERY).map(({ id }) => quoted(id));
    for await (const { workflowId } of temporal.workflow.list({ query: `WorkflowId IN (${ids})` }))
      found.add(workflowId);
  }
  return suspects.filter(({ id }) => !found.has(id));
}

function isTrouble({ tick, why }: Suspect, schedule: ScheduleDescription | undefined): boolean {
  if (!schedule) return true;
  const { info, state } = schedule;
  // Before the last update the schedule may have had other ticks.
  if (tick < Number(info.lastUpdatedAt ?? 0) || hasStarted(schedule, tick)) return false;
  if (why === 'deadline') return true;
  if (state.paused || tick < resumedAt(schedule)) return false;
  return why === 'fresh' || info.numActionsMissedCatchupWindow > 0 || isBehind(schedule, tick);
}

/** A run from the Temporal UI has an id of its own, and the tick's key. */
async function wasStartedByHand({ project, temporal }: MonitorServices, { run }: Suspect): Promise<boolean> {
  const filter = { dag: run.dag, where: `StartTime >= ${quoted(run.tick)}` };
  for await (const { key, isPartial } of listRuns(temporal, project.name, filter))
    if (key === run.key && !isPartial) return true;
  return false;
}

function causeOf({ dag, why }: Suspect, schedule: ScheduleDescription | undefined): [cause: string, fix: string] {
  if (!schedule)
    return ['Temporal has no schedule of ours for it', 'Restart a worker to create the schedule, and read its log.'];
  if (schedule.state.paused)
    return ['its schedule is paused', `Resume the schedule with \`sparkdag resume ${shellWord(dag.name)}\`.`];
  if (why === 'expired') return [`Temporal was down for longer than catchUp (${formatMillis(catchUpOf(dag))})`, ''];
  return ['its schedule started nothing', "Look at the schedule's page in the Temporal UI."];
}

function troubleOf({ project }: MonitorServices, suspect: Suspect, schedule: ScheduleDescription | undefined): Trouble {
  const { dag, tick, run } = suspect;
  const time = timeOf(calendarOf(dag), tick);
  const [cause, fix] = causeOf(suspect, schedule);
  const common = {
    dag: dag.name,
    run: { key: run.key, date: run.date },
    nextStep: `Run it with \`sparkdag backfill ${shellWord(dag.name)} --from ${time} --to ${time}\`. ${fix}`.trim(),
  };
  if (suspect.why !== 'deadline')
    return { ...common, event: 'tick-skipped', message: `The tick at ${time} has no run: ${cause}.` };
  const { stages, readyBy } = suspect;
  const late = stages.length > 1 ? `${stages.length} stages are not` : 'Not';
  const message = `${late} ready by ${readyBy} ${run.timeZone}. The run for ${time} never started: ${cause}.`;
  const trouble = { ...common, event: 'deadline-missed', message } as const;
  return { ...trouble, stage: loudestStage(project.config, trouble, stages) };
}
