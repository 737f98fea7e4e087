import { setTimeout as sleep } from 'node:timers/promises';
import type { Run } from '../contender.ts';
import { type Duel, heldScript, release, repeat } from '../measure.ts';
import { pssMegabytes } from '../proc.ts';

const SETTLE_MS = 1500;

/**
 * Added memory for each live job. Each round adds a batch to those still alive, so none reuses what an earlier one
 * freed. The baseline is taken with one batch alive, which leaves out what the first job alone costs.
 */
export const memory: Duel = {
  key: 'memory',
  keys: ['memory'],
  shape: 'held',
  script: heldScript,
  async run(turn) {
    const { started, observer, workload } = turn;
    const size = workload.scripts.length;
    const runs: Run[] = [];
    const [baseline, ...totals] = await repeat(turn.rounds + 1, async () => {
      const run = await started.launch(workload);
      await observer.running(size * runs.push(run));
      await Promise.all([run.settled?.(), sleep(SETTLE_MS)]);
      return pssMegabytes(started.pids());
    });
    await release(turn, runs);
    const samples = totals.map((total, index) => (total - baseline!) / (size * (index + 1)));
    return { memory: { samples, size, details: { baselineMb: baseline } } };
  },
};
