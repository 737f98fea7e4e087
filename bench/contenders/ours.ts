import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import type { Sandbox } from '../../src/sandbox/sandbox.ts';
import { createProject } from '../../test/support/bed.ts';
import { type Contender, IMAGE, MAIN, type Workload } from '../contender.ts';

export const OURS = 'ours';
/** The worker starts to stream a driver's log once it has run for 5 s. */
export const LOG_STREAMS_OPEN_MS = 8000;

/** Takes the name and namespace from the test bed's `base`, and none of its shortened timings. */
export const configWith = (dags: string): string => `
export default defineConfig({
  name: base.name,
  clusters: base.clusters,
  defaults: { image: '${IMAGE}', main: '${MAIN}' },
  dags: ${dags},
});`;

const dagsOf = (workloads: Workload[]): string => `${JSON.stringify(workloads)}.map(({ name, shape, scripts }) =>
  defineDag({ name, maxActiveRuns: 100 }, (dag) => {
    const spot = shape === 'spot' ? { driver: { placement: 'spot' }, restart: { backoff: { initial: '0s' } } } : {};
    let after = [];
    for (const [index, args] of scripts.entries()) {
      const stage = dag.spark('s' + index, { args, after, ...spot });
      if (shape === 'chain') after = [stage];
    }
  }))`;

export const dayOf = (index: number): string => new Date(Date.UTC(2025, 0, 1 + index)).toISOString().slice(0, 10);

export async function startOurs(sandbox: Sandbox, workloads: Workload[], workerCount = 1) {
  const project = await createProject(configWith(dagsOf(workloads)));
  const workers = await Promise.all(Array.from({ length: workerCount }, () => project.startWorker()));
  const handles: WorkflowHandle[] = [];
  return {
    project,
    workers,
    handles,
    namespace: project.namespace,
    pids: () => [...workers.map(({ pid }) => pid), sandbox.pids().temporal],
    stop: () => project.close(),
    async launch({ name }: Workload) {
      const args = [{ date: dayOf(handles.length) }];
      const handle = await project.temporal.workflow.start(name, {
        workflowId: randomUUID(),
        taskQueue: project.name,
        args,
      });
      handles.push(handle);
      return { settled: () => sleep(LOG_STREAMS_OPEN_MS), finished: async () => void (await handle.result()) };
    },
  };
}

export const ours: Contender = {
  entrants: [
    {
      name: OURS,
      sizes: { memory: [100, 20], handoff: [20, 5], fanout: [500, 40], recovery: [1, 1] },
      settings: 'One worker with default settings, and no backoff in `recovery`.',
    },
  ],
  start: startOurs,
};
