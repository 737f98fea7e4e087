import { OURS } from './contenders/ours.ts';

export const MEASURES = {
  handoff: { title: 'Driver ends to next driver created', unit: 'ms' },
  fanout: { title: 'Drivers created in a fan-out', unit: 'drivers/s' },
  cpu: { title: 'CPU per job', unit: 'ms' },
  memory: { title: 'Added memory per live job', unit: 'MB' },
  recovery: { title: 'Spot node deleted to replacement created', unit: 'ms' },
  growth: { title: 'Time per stage, in a run ten times as large', unit: 'ratio' },
  share: { title: 'Activities taken by the less busy of two workers', unit: '%' },
  surface: { title: 'The slowest command or client call', unit: 'ms' },
  scale: { title: "One worker's memory with all drivers alive", unit: 'MB' },
};
export type Key = keyof typeof MEASURES;
export const KEYS = Object.keys(MEASURES) as Key[];

export interface Figure {
  /** One for each round. */
  samples: number[];
  /** Drivers in a round. */
  size: number;
  /** The limit was reached, so the true figure is higher. */
  moreThan?: boolean;
  details?: Record<string, any>;
}

export interface Target {
  target: string;
  measured: string;
  met: boolean;
}

export interface Result {
  ours?: number;
  unit: string;
  peers: Record<string, number>;
  /** What the medians above were taken from, by entrant. */
  figures: Record<string, Figure>;
  targets: Target[];
}

export type Results = Partial<Record<Key, Result>> & {
  about: {
    date: string;
    machine: string;
    servers: 'native' | 'emulated';
    quick: boolean;
    loadAtStart: number;
    packages: string[];
    settings: Record<string, string>;
    /** What could not be measured, and why. */
    failures: Record<string, string>;
  };
};

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

export const rounded = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export const figureText = ({ samples, moreThan }: Figure): string =>
  `${moreThan ? 'more than ' : ''}${rounded(median(samples))}`;

/** The name of the best peer whose name starts with `family`. */
export function bestPeer(key: Key, { peers }: Result, family: string): string | undefined {
  const names = Object.keys(peers).filter((name) => name.startsWith(family));
  return names.sort((a, b) => peers[a]! - peers[b]!).at(key === 'fanout' ? -1 : 0);
}

export function withFigure(key: Key, earlier: Result | undefined, entrant: string, figure: Figure): Result {
  const figures = { ...earlier?.figures, [entrant]: figure };
  const medians = Object.entries(figures).map(([name, { samples }]) => [name, median(samples)] as const);
  const { [OURS]: ours, ...peers } = Object.fromEntries(medians);
  return { ours, unit: MEASURES[key].unit, peers, figures, targets: [] };
}
