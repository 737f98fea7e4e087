import { independent, startAlone } from '../alone.ts';
import type { Workload } from '../contender.ts';
import { repeat, runThrough, type Solo } from '../measure.ts';
import { median } from '../results.ts';

/** A whole run's time per stage, at 2,000 independent stages against 200. */
export const growth: Solo = async (sandbox, { quick, rounds }) => {
  const size = quick ? 200 : 2000;
  const warmUp = independent('warm-up', size / 20, 'exit=0');
  const small = independent('small', size / 10, 'exit=0');
  const large = independent('large', size, 'exit=0');
  const { started, observer } = await startAlone(sandbox, [warmUp, small, large]);
  async function millisPerStage(workload: Workload): Promise<number> {
    const { launchedAt, finishedAt } = await runThrough({ started, observer, workload });
    await observer.clear();
    return (finishedAt - launchedAt) / workload.scripts.length;
  }
  try {
    // A cold worker would slow the small run, and flatter the ratio.
    await millisPerStage(warmUp);
    const times = await repeat(rounds, async () => [await millisPerStage(small), await millisPerStage(large)] as const);
    return {
      samples: times.map(([few, many]) => many / few),
      size,
      details: {
        smallMsPerStage: median(times.map(([few]) => few)),
        largeMsPerStage: median(times.map(([, many]) => many)),
      },
    };
  } finally {
    observer.close();
    await started.stop();
  }
};
