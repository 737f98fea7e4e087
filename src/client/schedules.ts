import type { ScheduleDescription } from '@temporalio/client';
import { suggestion } from '../dag/zod-problems.ts';
import { mapLimited } from '../map-limited.ts';
import { SparkdagError } from '../problems.ts';
import { describeSchedule, listSchedules, resumeNote } from '../schedules/owned.ts';
import type { Session } from './session.ts';

/** Which schedules: the named DAGs', or all of the installation's. */
export interface ScheduleSelection {
  /** By name. Default: none. */
  dags?: readonly string[] | undefined;
  /** Default false. */
  all?: boolean | undefined;
  /** Only DAGs with one of these tags. Alone, it chooses from all. */
  tags?: readonly string[] | undefined;
}

/** What `pause` or `resume` did to one DAG's schedule. */
export interface ScheduleChange {
  dag: string;
  /** `unchanged`: it was in that state already. `missing`: no worker has created its schedule. */
  outcome: 'changed' | 'unchanged' | 'missing';
  /** The next tick of a resumed schedule, as an ISO time in UTC. */
  next?: string;
}

const AT_ONCE = 16;

/** No tick starts a run until `resumeSchedules`. Open runs go on, and people can still start runs. */
export const pauseSchedules = (session: Session, options: ScheduleSelection & { reason?: string | undefined }) =>
  setPaused(session, options, true, `Paused at ${new Date().toISOString()}: ${options.reason ?? 'no reason given'}`);

/** Ticks that passed during the pause are not made up. */
export const resumeSchedules = (session: Session, selection: ScheduleSelection) =>
  setPaused(session, selection, false, resumeNote(Date.now()));

async function setPaused(session: Session, selection: ScheduleSelection, paused: boolean, note: string) {
  const { temporal, project } = session;
  return mapLimited(await select(session, selection), AT_ONCE, async (dag): Promise<ScheduleChange> => {
    const schedule = await describeSchedule(temporal, project.name, dag);
    if (!schedule) return { dag, outcome: 'missing' };
    const handle = temporal.schedule.getHandle(schedule.scheduleId);
    const isChange = schedule.state.paused !== paused;
    if (isChange) await handle[paused ? 'pause' : 'unpause'](note);
    // While it is paused, a schedule's next times stay as they were, so after a long pause all have passed.
    const coming = ({ info }: ScheduleDescription) => info.nextActionTimes.find((time) => time.getTime() > Date.now());
    const next = !paused && (coming(schedule) ?? coming(await handle.describe()))?.toISOString().replace('.000', '');
    return { dag, outcome: isChange ? 'changed' : 'unchanged', ...(next && { next }) };
  });
}

/** Invalid DAGs count, and so do deployed schedules that this copy of the config lacks: in an outage, all must stop. */
async function select({ temporal, project }: Session, { dags = [], all, tags = [] }: ScheduleSelection) {
  if (dags.length === 0 && !all && tags.length === 0) throw new SparkdagError('Name a DAG, a tag, or all.');
  const declared = project.dags.filter(({ options }) => options?.schedule).map(({ name }) => name);
  const known = [...new Set([...declared, ...(await listSchedules(temporal, project.name)).keys()])].sort();
  for (const name of dags) {
    if (known.includes(name)) continue;
    if (project.dags.some((dag) => dag.name === name))
      throw new SparkdagError(`"${name}" has no schedule. It runs only when someone starts it.`);
    throw new SparkdagError(`There is no DAG "${name}".${suggestion(name, known) || ' `sparkdag check` lists them.'}`);
  }
  const tagsOf = (name: string) => [project.dags.find((dag) => dag.name === name)?.options.tags].flat();
  const chosen = (dags.length > 0 ? [...new Set(dags)] : known).filter(
    (name) => tags.length === 0 || tags.some((tag) => tagsOf(name).includes(tag)),
  );
  if (chosen.length > 0) return chosen;
  throw new SparkdagError(
    tags.length > 0
      ? `None of those scheduled DAGs has the tag ${tags.map((tag) => `"${tag}"`).join(' or ')}. Check \`tags\` in the config.`
      : 'No DAG has a schedule.',
  );
}
