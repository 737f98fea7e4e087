import { messageOf } from '../../src/problems.ts';
import type { Project } from '../../test/support/bed.ts';
import { note } from '../contender.ts';
import { repeat } from '../measure.ts';
import { median } from '../results.ts';
import { millisOf } from '../wait.ts';

/** Median milliseconds, by call and then by input. */
export type Timings = Record<string, Record<string, number>>;

export type Stopwatch = ReturnType<typeof stopwatch>;

/** Times calls on one input: once if they change something, else `rounds` times. One that fails goes into `failed`. */
export function stopwatch(timings: Timings, failed: string[], input: string, rounds: number) {
  async function time(call: string, work: () => Promise<unknown>, times = rounds): Promise<void> {
    const samples = await repeat(times, () => millisOf(work)).catch((error: unknown) => {
      failed.push(`${call}, ${input}: ${messageOf(error).split('\n')[0]}`);
      note(`${call}, ${input} failed: ${messageOf(error)}`);
    });
    if (!samples) return;
    const millis = median(samples);
    timings[call] = { ...timings[call], [input]: millis };
    note(`${call}, ${input}: ${millis.toFixed(0)} ms`);
  }
  const cli = (project: Project, call: string, args = '', times = rounds) =>
    time(
      call,
      async () => {
        const { code, stdout, stderr } = await project.cli(`${call} ${args}`.trim().split(' '));
        if (code !== 0) throw new Error(`exited with ${code}: ${stderr || stdout}`);
      },
      times,
    );
  return { time, cli, once: (call: string, work: () => Promise<unknown>) => time(call, work, 1) };
}
