import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Dag } from '../dag/define.ts';
import { calendarOf, identify, parseParams, runId } from '../dag/identity.ts';
import type { Json } from '../dag/plan.ts';
import type { Resume, RunInput } from '../dag/protocol.ts';
import { stageNamed } from '../dag/render.ts';
import { latestTick, tickOn } from '../dag/ticks.ts';
import { shortHash } from '../names.ts';
import { SparkdagError } from '../problems.ts';
import type { Session } from './session.ts';

/** Which run to start. Default: every stage of the latest tick, with the schedule's params. */
export type StartOptions = Pick<RunInput, 'date' | 'params' | 'only' | 'from'>;

/** What `run` started, or found open. */
export interface StartedRun {
  /** The workflow id. */
  id: string;
  dag: string;
  /** `YYYY-MM-DD` in the DAG's zone. */
  date: string;
  /** The run was open already, so nothing was started. */
  attached: boolean;
}

/** A list that a program has filtered down to nothing must not mean every stage. */
export const emptyOnly = (): SparkdagError => new SparkdagError('`only` is empty. Name a stage, or leave it out.');

/** Checks the DAG, the date, the params and the stages' names, then starts the run unless it is open already. */
export async function startRun(session: Session, dagName: string, options: StartOptions = {}): Promise<StartedRun> {
  const { project } = session;
  const { date, params, only, from } = options;
  const dag = project.dag(dagName);
  if (only?.length === 0) throw emptyOnly();
  const named = [...(only ?? []), ...(from === undefined ? [] : [from])];
  for (const name of named) stageNamed(dag, name);
  const calendar = calendarOf(dag);
  const tick = date === undefined ? latestTick(calendar, Date.now()) : tickOn(calendar, date);
  const run = identify(project.name, dag, tick, parseParams(dag, params));
  // Lists show an id's latest execution, so under the same id a partial run would hide the whole run of its date.
  const part = named.length > 0 ? `-part-${shortHash([only?.toSorted(), from], 6)}` : '';
  const id = runId(project.name, dag, run) + part;
  const input: RunInput = { date: run.tick, params, from, only };
  return { id, dag: dag.name, date: run.date, attached: !(await startUnlessOpen(session, dag.name, id, [input])) };
}

/** False when a run of this id is open. */
export async function startUnlessOpen(
  { temporal, project }: Session,
  dag: string,
  workflowId: string,
  args: [RunInput, Resume?],
): Promise<boolean> {
  try {
    await temporal.workflow.start(dag, { workflowId, taskQueue: project.name, args });
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

/** Params from a command line. A value stays text where the schema takes text, and is otherwise read as JSON. */
export function paramsFromText(dag: Dag, pairs: readonly (readonly [string, string])[]): Record<string, Json> {
  const texts = Object.fromEntries(pairs);
  const refused = new Set(dag.options.params?.safeParse(texts).error?.issues.flatMap(keyOfWrongType));
  return Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, refused.has(key) ? asJson(text) : text]));
}

const keyOfWrongType = ({ code, path }: { code: string; path: PropertyKey[] }): PropertyKey[] =>
  ['invalid_type', 'invalid_value', 'invalid_union'].includes(code) ? path.slice(0, 1) : [];

/** Text that is not JSON stays as it is, for the schema to refuse in its own words. */
function asJson(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
