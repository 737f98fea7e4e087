import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readLedger } from '../support/ledger.ts';

/** One container's life, in its own words. */
export interface Life {
  date: string;
  unit: string;
  pod: string;
  uid: string;
  labels: Record<string, string>;
  start: number;
  end?: number;
  /** It did all its work. */
  completed?: boolean;
}

/** Oldest first within each unit. */
export function readLedgers(dir: string): Life[] {
  const lives = new Map<string, Life>();
  for (const file of readdirSync(dir).filter((name) => name.endsWith('.jsonl'))) {
    const [date, unit] = file.split('.');
    for (const { event, pod, uid, labels, at, completed } of readLedger(join(dir, file))) {
      if (event === 'start') lives.set(uid, { date, unit, pod, uid, labels, start: at });
      else Object.assign(lives.get(uid)!, { end: at, completed });
    }
  }
  return [...lives.values()];
}
