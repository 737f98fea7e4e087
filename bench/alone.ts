import type { Sandbox } from '../src/sandbox/sandbox.ts';
import type { Workload } from './contender.ts';
import { OURS, startOurs } from './contenders/ours.ts';
import { Observer } from './observer.ts';

export const independent = (name: string, count: number, script: string): Workload => ({
  name,
  entrant: OURS,
  shape: 'burst',
  scripts: Array.from({ length: count }, () => [script]),
});

/** Fresh workers, with an observer on their namespace. */
export async function startAlone(sandbox: Sandbox, workloads: Workload[], workers = 1) {
  const started = await startOurs(sandbox, workloads, workers);
  return { started, observer: await Observer.open(sandbox.kube, started.namespace) };
}
