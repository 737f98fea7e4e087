/** Something wrong in what a user wrote. */
export interface Problem {
  /** Where it is, such as `orders.extract.executor.memory`. */
  path: string;
  /** The cause and the next step. */
  message: string;
  /** A warning is printed but stops nothing. */
  severity: 'error' | 'warning';
}

/** An error for a person to read: its message names the place, the cause and the next step, and needs no stack. */
export class SparkdagError extends Error {
  override name = 'SparkdagError';
}

export const isError = (problem: Problem): boolean => problem.severity === 'error';

export const formatProblem = ({ path, message }: Problem): string => (path ? `${path}: ${message}` : message);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The first line of the user's own TypeScript in an error's stack, as `file:line`. */
export const placeOf = (error: unknown): string | undefined =>
  /^\s+at (?:.*\()?(\/(?!.*node_modules).*\.[cm]?ts:\d+)/m.exec((error as Error)?.stack ?? '')?.[1];
