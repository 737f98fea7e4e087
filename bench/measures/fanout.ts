import { type Duel, repeat, runThrough } from '../measure.ts';
import { withCpuPerJob } from './cpu.ts';

/** Drivers created a second, from the request to start a run until its last driver. The same runs give `cpu`. */
export const fanout: Duel = {
  key: 'fanout',
  keys: ['fanout', 'cpu'],
  shape: 'burst',
  script: () => ['exit=0'],
  async run(turn) {
    const size = turn.workload.scripts.length;
    const rounds = await repeat(turn.rounds, async () => {
      const { launchedAt, drivers, cpu } = await withCpuPerJob(turn.started, size, () => runThrough(turn));
      await turn.observer.clear();
      return { cpu, rate: (size * 1000) / (drivers.at(-1)!.createdAt - launchedAt) };
    });
    return {
      fanout: { samples: rounds.map(({ rate }) => rate), size },
      cpu: { samples: rounds.map(({ cpu }) => cpu), size },
    };
  },
};
