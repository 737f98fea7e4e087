import { type Problem, SparkdagError } from '../../problems.ts';
import type { Job } from '../job.ts';
import type { ReadFile } from '../job-files.ts';

export type Check = (job: Job, read: ReadFile) => Iterable<Problem>;

export const error = (path: string, message: string): Problem => ({ path, message, severity: 'error' });
export const warning = (path: string, message: string): Problem => ({ path, message, severity: 'warning' });

/** The problems that `inspect` returns, or the one that it throws. */
export function trying(path: string, inspect: () => Problem[], advice = ''): Problem[] {
  try {
    return inspect();
  } catch (thrown) {
    if (thrown instanceof SparkdagError) return [error(path, thrown.message + advice)];
    throw thrown;
  }
}

export const failureOf = (path: string, action: () => unknown, advice?: string): Problem[] =>
  trying(
    path,
    () => {
      action();
      return [];
    },
    advice,
  );
