import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { loadProject } from '../../src/config/load.ts';
import { corePath } from '../../src/kubernetes/api.ts';
import { WatchedCollection } from '../../src/kubernetes/watch.ts';
import { addNode } from '../../src/sandbox/nodes.ts';
import { createProject, startBed } from '../support/bed.ts';
import type { RunningCli } from '../support/cli.ts';
import { until } from '../support/until.ts';
import { readLedgers } from './ledger.ts';
import { startProxy } from './proxy.ts';
import { configAt, PLANTED } from './scenario.ts';

export type World = Awaited<ReturnType<typeof createWorld>>;

const WORKERS = [0, 1];

/** Mulberry32. The seed fixes the runs and the order of faults; real servers keep their timing their own. */
function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export function randomFrom(seed: number) {
  const next = seeded(seed);
  const pick = <T>(items: readonly T[]): T => items[Math.floor(next() * items.length)];
  const shuffle = <T>(items: T[]): T[] =>
    items
      .map((item) => ({ item, key: next() }))
      .sort((a, b) => a.key - b.key)
      .map(({ item }) => item);
  return { next, pick, shuffle, chance: (odds: number) => next() < odds };
}

/** Real servers of its own, two workers behind a proxy, and a witness of what the API server records. */
export async function createWorld(seed: number, sabotage: string | undefined) {
  const bed = await startBed();
  const project = await createProject(configAt(1));
  const { kube, namespace, dir } = project;
  const ledgers = join(dir, 'ledgers');
  await mkdir(ledgers);
  await kube.create(corePath(namespace, 'secrets'), {
    metadata: { name: 'lake' },
    stringData: { key: PLANTED.declared },
  } as any);
  await kube.create('/apis/scheduling.k8s.io/v1/priorityclasses', { metadata: { name: 'urgent' }, value: 1000 } as any);
  await Promise.all([1, 2, 3].map(() => addNode(kube, { spot: false })));

  const kubeconfigs = WORKERS.map((index) => join(dir, `kubeconfig-${index}`));
  const proxy = await startProxy(project.link.kubeconfig, kubeconfigs);
  const workers: RunningCli[] = [];
  const everyWorker: RunningCli[] = [];
  async function startWorker(index: number): Promise<void> {
    const link = join(dir, `link-${index}.json`);
    await writeFile(link, JSON.stringify({ ...project.link, kubeconfig: kubeconfigs[index] }));
    const sabotaged = sabotage && { NODE_OPTIONS: `--import ${new URL(`sabotage.mjs?${sabotage}`, import.meta.url)}` };
    const started = await until(() => project.startWorker({ env: { SPARKDAG_SANDBOX: link, ...sabotaged } }), 120_000);
    workers[index] = started ?? (await project.startWorker({ env: { SPARKDAG_SANDBOX: link, ...sabotaged } }));
    everyWorker.push(workers[index]);
  }
  await Promise.all(WORKERS.map(startWorker));

  /** By UID: the run that made each pod, and the exit that the API server recorded for it. */
  const recorded = new Map<string, { workflowId?: string; node?: string; exitCode?: number }>();
  const exposed = new Set<string>();
  const witnesses = ['pods', 'configmaps'].map(
    (collection) =>
      new WatchedCollection<any>(kube, corePath(namespace, collection), {
        relistMs: 20_000,
        onChange(object) {
          const { metadata, spec, status } = object;
          if (JSON.stringify(object).includes('planted-')) exposed.add(`${collection}/${metadata.name}`);
          const exitCode = status?.containerStatuses?.[0]?.state?.terminated?.exitCode;
          recorded.set(metadata.uid, {
            workflowId: metadata.annotations?.['sparkdag.io/workflow-id'],
            node: spec?.nodeName,
            exitCode,
          });
        },
      }),
  );

  return {
    bed,
    project,
    proxy,
    workers,
    startWorker,
    recorded,
    exposed,
    ledgers,
    random: randomFrom(seed + 1),
    session: { project: await loadProject(join(dir, 'sparkdag.config.ts')), temporal: project.temporal },
    lives: () => readLedgers(ledgers),
    liveDrivers: () => readLedgers(ledgers).filter(({ end }) => !end),
    workerOutput: () => everyWorker.map((worker) => worker.output()).join('\n'),
    async close() {
      for (const witness of witnesses) witness.stop();
      await project.close();
      proxy.close();
      await bed.stop();
    },
  };
}
