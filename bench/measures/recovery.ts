import { setTimeout as sleep } from 'node:timers/promises';
import { corePath } from '../../src/kubernetes/api.ts';
import { addNode, removeNode } from '../../src/sandbox/nodes.ts';
import { type Duel, heldScript, release, type Turn } from '../measure.ts';
import { within } from '../wait.ts';

/** Ten times the target. Kubernetes takes about a minute to mark the pods of a deleted Node. */
const LIMIT_MS = 20_000;
const SETTLE_MS = 500;

async function round(turn: Turn): Promise<number | undefined> {
  const { sandbox, started, observer, workload } = turn;
  await addNode(sandbox.kube, { spot: true });
  const run = await started.launch(workload);
  await observer.running(1);
  await sleep(SETTLE_MS);
  const lost = observer.drivers[0]!;
  const from = performance.now();
  await removeNode(sandbox.kube, lost.node!);
  const hasRecovered = await within(LIMIT_MS, () => observer.drivers[1]);
  // What Kubernetes would do in the end, so that the run can finish.
  if (!hasRecovered) await sandbox.kube.delete(corePath(started.namespace, 'pods', lost.name), undefined, 0);
  const millis = hasRecovered ? observer.drivers[1]!.createdAt - from : undefined;
  await release(turn, [run]);
  return millis;
}

/** From deleting a driver's spot node to the replacement's creation. A round that reaches the limit is the last. */
export const recovery: Duel = {
  key: 'recovery',
  keys: ['recovery'],
  shape: 'spot',
  script: heldScript,
  async run(turn) {
    const samples: number[] = [];
    while (samples.length < turn.rounds) {
      const millis = await round(turn);
      samples.push(millis ?? LIMIT_MS);
      if (millis === undefined) return { recovery: { samples, size: 1, moreThan: true } };
    }
    return { recovery: { samples, size: 1 } };
  },
};
