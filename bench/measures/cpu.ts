import type { Started } from '../contender.ts';
import { cpuMillis } from '../proc.ts';

/** CPU milliseconds that a contender's processes, its database among them, spend on each job of `work`. */
export async function withCpuPerJob<T>(started: Started, jobs: number, work: () => Promise<T>) {
  const before = cpuMillis(started.pids());
  const result = await work();
  return { ...result, cpu: (cpuMillis(started.pids()) - before) / jobs };
}
