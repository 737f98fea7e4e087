import { rm, writeFile } from 'node:fs/promises';
import type { Sandbox } from '../src/sandbox/sandbox.ts';
import type { DuelKey, Run, Started, Workload } from './contender.ts';
import type { Observer } from './observer.ts';
import type { Figure, Key } from './results.ts';
import { within } from './wait.ts';

const LATE_MS = 60_000;

/** All that one entrant's turn at one measure needs. */
export interface Turn {
  sandbox: Sandbox;
  started: Started;
  observer: Observer;
  workload: Workload;
  rounds: number;
  /** Held drivers end when this file appears. */
  releaseFile: string;
}

/** A measure that every contender takes. */
export interface Duel {
  key: DuelKey;
  /** The results that it gives. */
  keys: Key[];
  shape: Workload['shape'];
  script(index: number, releaseFile: string): string[];
  run(turn: Turn): Promise<Partial<Record<Key, Figure>>>;
}

/** A measure of sparkdag alone. */
export type Solo = (sandbox: Sandbox, options: { quick: boolean; rounds: number }) => Promise<Figure>;

export const heldScript = (_index: number, releaseFile: string): string[] => [`wait-for=${releaseFile}`];

export async function repeat<T>(rounds: number, round: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < rounds) results.push(await round());
  return results;
}

/** Runs the workload to its end, and refuses a run that made more drivers than it has stages. */
export async function runThrough({ started, observer, workload }: Pick<Turn, 'started' | 'observer' | 'workload'>) {
  const launchedAt = performance.now();
  const run = await started.launch(workload);
  const size = workload.scripts.length;
  // Asking Airflow about a run costs it CPU, so a contender is left alone until the drivers have ended or are late.
  await within(LATE_MS, () => observer.drivers.filter(({ endedAt }) => endedAt).length >= size);
  await run.finished();
  await observer.ended(size);
  const { drivers } = observer;
  if (drivers.length !== size) throw new Error(`${workload.name} made ${drivers.length} drivers for ${size} stages.`);
  return { launchedAt, finishedAt: performance.now(), drivers };
}

/** Lets held drivers end, and leaves the namespace empty. */
export async function release({ observer, releaseFile }: Turn, runs: Run[]): Promise<void> {
  await writeFile(releaseFile, '');
  for (const run of runs) await run.finished();
  await observer.clear();
  await rm(releaseFile);
}
