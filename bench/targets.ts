import { OURS } from './contenders/ours.ts';
import { bestPeer, type Key, type Result, rounded, type Target } from './results.ts';

/** How many times better than the best of each family sparkdag is to be. */
const FACTORS: Partial<Record<Key, Record<string, number>>> = {
  handoff: { airflow: 4, 'spark-submit': 10 },
  fanout: { airflow: 2, 'spark-submit': 10 },
  cpu: { airflow: 4, 'spark-submit': 10 },
  memory: { airflow: 2, 'spark-submit': 100 },
  recovery: { airflow: 10 },
};

const SURFACE_LIMITS_MS = { '--help': 150, check: 1000, 'submit --dry-run': 1000, 'worker ready': 2000 };

function againstPeers(key: Key, result: Result, ours: number): Target[] {
  return Object.entries(FACTORS[key] ?? {}).flatMap(([family, factor]) => {
    const name = bestPeer(key, result, family);
    if (!name) return [];
    const target = `${factor}x better than ${family === 'airflow' ? 'the best Airflow' : family}`;
    const peer = result.peers[name]!;
    // Memory can shrink between two readings, and a ratio to that means nothing.
    if (ours <= 0 || peer <= 0) return { target, measured: `lost in the noise (${name})`, met: false };
    const ratio = key === 'fanout' ? ours / peer : peer / ours;
    const measured = `${result.figures[name]!.moreThan ? 'more than ' : ''}${rounded(ratio)}x (${name})`;
    return { target, measured, met: ratio >= factor && !result.figures[OURS]!.moreThan };
  });
}

const atMost = (what: string, value: number, limit: number, unit: string): Target => ({
  target: `${what}at most ${rounded(limit)}${unit}`,
  measured: rounded(value) + unit,
  met: value <= limit,
});

function onItsOwn(key: Key, ours: number, details: Record<string, any>): Target[] {
  switch (key) {
    case 'recovery':
      return [atMost('', ours, 2000, ' ms')];
    case 'growth':
      return [atMost('', ours, 1.2, 'x')];
    case 'scale':
      return [
        atMost('', ours, 500, ' MB'),
        atMost('requests against 20 drivers: ', details.requestsPerSecond / details.requestsPerSecondAt20, 2, 'x'),
        atMost('false timeouts: ', details.activityRetries + details.extraDrivers + details.stoppedDrivers, 0, ''),
      ];
    case 'surface':
      return [
        ...Object.entries(SURFACE_LIMITS_MS).flatMap(([call, limit]) =>
          Object.entries<number>(details.millis[call] ?? {}).map(([input, millis]) =>
            atMost(`\`${call}\`, ${input}: `, millis, limit, ' ms'),
          ),
        ),
        ...details.failed.map((measured: string) => ({ target: 'the call succeeds', measured, met: false })),
      ];
    default:
      return [];
  }
}

export function targetsOf(key: Key, result: Result): Target[] {
  const { ours, figures } = result;
  if (ours === undefined) return [];
  return [...onItsOwn(key, ours, figures[OURS]?.details ?? {}), ...againstPeers(key, result, ours)];
}
