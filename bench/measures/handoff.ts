import { type Duel, repeat, runThrough } from '../measure.ts';
import { median } from '../results.ts';

/** From a driver's end to the next driver's creation. A round's sample is the median gap of its chain. */
export const handoff: Duel = {
  key: 'handoff',
  keys: ['handoff'],
  shape: 'chain',
  // Long enough for a contender to have settled into waiting, and uneven, so that no poll falls into step with it.
  script: (index) => [`sleep=${400 + ((index * 137) % 300)}ms`],
  async run(turn) {
    const samples = await repeat(turn.rounds, async () => {
      const { drivers } = await runThrough(turn);
      await turn.observer.clear();
      return median(drivers.slice(1).map(({ createdAt }, index) => createdAt - drivers[index]!.endedAt!));
    });
    return { handoff: { samples, size: turn.workload.scripts.length } };
  },
};
