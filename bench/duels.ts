import { dirname, join } from 'node:path';
import type { Sandbox } from '../src/sandbox/sandbox.ts';
import { type Contender, type Entrant, note, type Workload } from './contender.ts';
import { type Duel, runThrough } from './measure.ts';
import { fanout } from './measures/fanout.ts';
import { handoff } from './measures/handoff.ts';
import { memory } from './measures/memory.ts';
import { recovery } from './measures/recovery.ts';
import { Observer } from './observer.ts';
import type { Figure, Key } from './results.ts';

/** Memory is first, while no heap holds room that an earlier measure freed. */
const DUELS = [memory, handoff, fanout, recovery];

export interface Selection {
  keys: Key[];
  wants(entrant: string): boolean;
  quick: boolean;
  rounds: number;
}

export type Recorder = (key: Key, entrant: Pick<Entrant, 'name' | 'settings'>, figure: Figure) => void;

/** Starts a contender, gives each of its entrants a turn at each measure, and stops it: one runs at a time. */
export async function runDuels(sandbox: Sandbox, contender: Contender, selection: Selection, record: Recorder) {
  const { keys, wants, quick, rounds } = selection;
  const turnAt = (duel: Duel, entrant: Entrant, size: number, label: string = duel.key) => {
    const name = `${entrant.name}-${label}`;
    const releaseFile = join(dirname(sandbox.linkFile), `${name}.release`);
    const scripts = Array.from({ length: size }, (_, index) => duel.script(index, releaseFile));
    const workload: Workload = { name, entrant: entrant.name, shape: duel.shape, scripts };
    return { duel, entrant, workload, releaseFile };
  };
  const turns = DUELS.filter((duel) => duel.keys.some((key) => keys.includes(key))).flatMap((duel) =>
    contender.entrants.flatMap((entrant) => {
      const size = entrant.sizes[duel.key]?.[quick ? 1 : 0];
      return size && wants(entrant.name) ? [turnAt(duel, entrant, size)] : [];
    }),
  );
  if (!turns[0]) return;
  const warmUp = turnAt(fanout, turns[0].entrant, 1, 'warm-up');
  note(`Starting ${[...new Set(turns.map(({ entrant }) => entrant.name))].join(', ')}`);
  const workloads = [warmUp, ...turns].map(({ workload }) => workload);
  const started = await contender.start(sandbox, workloads);
  const observer = await Observer.open(sandbox.kube, started.namespace);
  try {
    await runThrough({ started, observer, ...warmUp });
    await observer.clear();
    for (const { duel, entrant, ...turn } of turns) {
      const figures = await duel.run({ ...turn, sandbox, started, observer, rounds });
      for (const key of duel.keys) record(key, entrant, figures[key]!);
    }
  } finally {
    observer.close();
    await started.stop();
  }
}
