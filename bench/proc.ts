import { readdirSync, readFileSync } from 'node:fs';

/** Linux reports CPU time in hundredths of a second on every CPU that Node supports. */
const TICK_MS = 10;

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** Empty for a process that has just ended. */
function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

function treesOf(roots: number[]) {
  const all = readdirSync('/proc')
    .map(Number)
    .filter(Boolean)
    .map((pid) => {
      const stat = read(pid, 'stat');
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return { pid, parent: Number(fields[1]), ticks: sum(fields.slice(11, 15).map(Number)) };
    });
  const found = all.filter(({ pid }) => roots.includes(pid));
  for (const { pid } of found) found.push(...all.filter(({ parent }) => parent === pid));
  return found;
}

const megabytes = (pid: number, file: string, field: string): number =>
  (Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(read(pid, file))?.[1] ?? 0) * 1024) / 1e6;

/** User and system time of these processes and their descendants, those that have been reaped included. */
export const cpuMillis = (roots: number[]): number => sum(treesOf(roots).map(({ ticks }) => ticks)) * TICK_MS;

/** Proportional set size, so that pages which forked workers share count once. */
export const pssMegabytes = (roots: number[]): number =>
  sum(treesOf(roots).map(({ pid }) => megabytes(pid, 'smaps_rollup', 'Pss')));

export const rssMegabytes = (pid: number): number => megabytes(pid, 'status', 'VmRSS');
export const peakRssMegabytes = (pid: number): number => megabytes(pid, 'status', 'VmHWM');
