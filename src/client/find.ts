import { calendarOf } from '../dag/identity.ts';
import { spanOf } from '../dag/ticks.ts';
import { messageOf, SparkdagError } from '../problems.ts';
import { listRuns, quoted, type RunSummary } from '../temporal/runs.ts';
import { describeRun } from './inspect.ts';
import type { Session } from './session.ts';

/** A run's workflow id, or a DAG's name for its latest run, or a DAG's run of one date. */
export type RunRef = string | { run: string; date?: string | undefined };

/** The workflow id of the run that a person means. */
export async function findRun(session: Session, ref: RunRef): Promise<string> {
  const { run: name, date } = typeof ref === 'string' ? { run: ref, date: undefined } : ref;
  const isDag = session.project.dags.some((dag) => dag.name === name);
  if (!isDag && (await describeRun(session, name))) {
    if (date === undefined) return name;
    throw new SparkdagError(`${name} is a run's id, so it has its date already. Leave out the date, or name a DAG.`);
  }
  // A DAG that has left the config may still have runs.
  const id = date === undefined ? await latestRun(session, name) : await runOnDate(session, name, date);
  if (id) return id;
  if (isDag) {
    const [on, flag] = date === undefined ? ['', ''] : [` for ${date}`, ` --date ${date}`];
    throw new SparkdagError(`Temporal knows no run of "${name}"${on}. Start one with \`sparkdag run ${name}${flag}\`.`);
  }
  try {
    return session.project.dag(name).name;
  } catch (error) {
    throw new SparkdagError(messageOf(error).replace('no DAG', 'no run or DAG'));
  }
}

/** Unlike `listRuns`, this finds a run that no worker has planned. */
async function latestRun({ temporal, project }: Session, dag: string): Promise<string | undefined> {
  const query = `TaskQueue = ${quoted(project.name)} AND WorkflowType = ${quoted(dag)}`;
  for await (const { workflowId } of temporal.workflow.list({ query, pageSize: 1 })) return workflowId;
  return undefined;
}

async function runOnDate(session: Session, dag: string, date: string): Promise<string | undefined> {
  const runs = await currentRuns(session, { dag, date });
  if (runs.length <= 1) return runs[0]?.id;
  const listed = runs.slice(0, 30).map(({ id, status, params }) => `  ${id}  ${status}  ${JSON.stringify(params)}`);
  throw new SparkdagError(`"${dag}" has ${runs.length} runs for ${date}. Name one by its id:\n${listed.join('\n')}`);
}

export interface RunSelection {
  dag?: string | undefined;
  /** `YYYY-MM-DD` in each DAG's zone, or a tick's full time. */
  date?: string | undefined;
  /** Runs with any of these tags. */
  tags?: readonly string[] | undefined;
}

/**
 * One run for each DAG, tick and params, newest tick first: the open one, or else the last to end. A partial run never
 * hides a whole one, since it does not settle the date.
 */
export async function currentRuns(session: Session, { dag, date, tags }: RunSelection = {}): Promise<RunSummary[]> {
  const isOnDate = dateFilter(session, date);
  const byKey = new Map<string, RunSummary>();
  for await (const run of listRuns(session.temporal, session.project.name, { dag })) {
    if (!isOnDate(run) || (tags?.length && !tags.some((tag) => run.tags.includes(tag)))) continue;
    const newer = byKey.get(run.key);
    if (!newer || (newer.isPartial && !run.isPartial)) byKey.set(run.key, run);
  }
  return [...byKey.values()].sort((a, b) => Date.parse(b.tick) - Date.parse(a.tick));
}

function dateFilter({ project }: Session, date: string | undefined): (run: RunSummary) => boolean {
  if (date === undefined) return () => true;
  const utc = { cron: '0 0 * * *', timeZone: 'UTC' };
  const [first, last] = spanOf(utc, date);
  if (first !== last) return (run) => run.date === date;
  return (run) => {
    const dag = project.dags.find(({ name }) => name === run.dag);
    return Date.parse(run.tick) === (dag && project.isValid(dag) ? spanOf(calendarOf(dag), date)[0] : first);
  };
}

/** Every open run, and each DAG's runs of its newest tick, by DAG. */
export async function latestRuns(session: Session, selection: RunSelection = {}): Promise<RunSummary[]> {
  const newest = new Map<string, string>();
  const runs = (await currentRuns(session, selection)).filter(({ dag, tick, status }) => {
    if (!newest.has(dag)) newest.set(dag, tick);
    return selection.date !== undefined || status === 'running' || newest.get(dag) === tick;
  });
  return runs.sort((a, b) => a.dag.localeCompare(b.dag));
}
