import { setTimeout as sleep } from 'node:timers/promises';
import { isBroken, isOpen, type PodRef, type RunState, type Unit, unitName, unitsOf } from '../dag/state.ts';
import { suggestion } from '../dag/zod-problems.ts';
import { Clusters } from '../kubernetes/clusters.ts';
import { openStore } from '../logs/chunks.ts';
import type { LogLine } from '../logs/lines.ts';
import { LogReader, type ReadOptions } from '../logs/read.ts';
import { SparkdagError } from '../problems.ts';
import { hasLog } from '../report/facts.ts';
import { getRun, resultOf } from './inspect.ts';
import type { Session } from './session.ts';

const WAIT_FOR_POD_MS = 1000;
const LISTED = 20;

/** Which log to read, and how much of it. */
export interface LogOptions extends ReadOptions {
  /** A stage's name, or `stage[item]`. Default: the one that failed, or else the one that runs, or else the only one. */
  stage?: string | undefined;
  /** Counts from 1. Default: the latest. */
  attempt?: number | undefined;
}

/** The masked driver log of one attempt, live or archived, in batches of lines. */
export async function* readLogs(session: Session, id: string, options: LogOptions = {}): AsyncGenerator<LogLine[]> {
  const pod = await findPod(session, id, options);
  const store = await openStore(session.project);
  const clusters = new Clusters(session.project);
  try {
    yield* new LogReader(store, clusters, pod).read(options);
  } finally {
    store.close();
    await clusters.close();
  }
}

async function findPod(session: Session, id: string, options: LogOptions): Promise<PodRef> {
  for (let isFirst = true; ; isFirst = false) {
    const run = await getRun(session, id);
    const mayWait = options.follow && run.status === 'running';
    const found = mayWait && !run.result ? { notYet: `${id} has no plan yet.` } : podOf(resultOf(run).state, options);
    if (!('notYet' in found)) return found;
    if (!mayWait) throw new SparkdagError(found.notYet + (run.status === 'running' ? ' Pass --follow to wait.' : ''));
    if (isFirst) options.onNotice?.(`${found.notYet} Waiting.`);
    await sleep(WAIT_FOR_POD_MS);
  }
}

/** The pod that a person means, or why there is none so far. It throws where waiting would not help. */
export function podOf(state: RunState, { stage, attempt: number }: LogOptions): PodRef | { notYet: string } {
  const units = new Map(
    state.stages.flatMap((each) => unitsOf(each).map((unit) => [unitName(each.name, unit.item), unit] as const)),
  );
  const name = stage !== undefined && units.has(stage) ? stage : likeliestUnit(state, units, stage);
  const unit = name === undefined ? undefined : units.get(name);
  if (!unit) return { notYet: `No pod of ${stage === undefined ? 'this run' : `"${stage}"`} has started.` };
  const attempt = number === undefined ? unit.attempts.at(-1) : unit.attempts.find((each) => each.number === number);
  if (attempt?.pod && hasLog(unit, attempt)) return attempt.pod;
  if (attempt?.verdict) {
    throw new SparkdagError(`Attempt ${attempt.number} of "${name}" has no log. ${attempt.verdict.message}`);
  }
  const numbers = unit.attempts.map((each) => each.number);
  if (isOpen(unit) && (attempt || (number ?? 1) > (numbers.at(-1) ?? 0))) {
    return { notYet: `${number ? `Attempt ${number} of ` : ''}"${name}" has no pod yet.` };
  }
  throw new SparkdagError(
    numbers.length > 0
      ? `The run has no record of attempt ${number} of "${name}". Use --attempt with one of: ${numbers.join(', ')}.`
      : `"${name}" ran no pod (it is ${unit.status}), so it has no log. \`sparkdag status\` says more.`,
  );
}

/** Among the items of a fan-out, or with no stage, among all. */
function likeliestUnit(state: RunState, units: Map<string, Unit>, stage: string | undefined): string | undefined {
  const named = state.stages.find(({ name }) => name === stage);
  if (stage !== undefined && !named) {
    if (state.stages.some((each) => isOpen(each) && !each.items && stage.startsWith(`${each.name}[`))) return undefined;
    const names = [...units.keys()];
    throw new SparkdagError(
      `The run has no stage "${stage}".${suggestion(stage, names) || ` It has: ${list(names)}.`}`,
    );
  }
  const within = named && new Set(unitsOf(named));
  const started = [...units].filter(([, unit]) => (within?.has(unit) ?? true) && unit.attempts.some(({ pod }) => pod));
  const groups = [started.filter(([, unit]) => isBroken(unit)), started.filter(([, unit]) => isOpen(unit)), started];
  const names = groups.find((group) => group.length > 0)?.map(([name]) => name) ?? [];
  if (names.length > 1) throw new SparkdagError(`Name the stage whose log you want: ${list(names)}.`);
  return names[0];
}

const list = (names: string[]): string =>
  [...names.slice(0, LISTED), ...(names.length > LISTED ? ['…'] : [])].join(', ');
