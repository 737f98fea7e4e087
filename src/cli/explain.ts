import { messageOf } from '../problems.ts';

/** An error as a person should see it. `SPARKDAG_DEBUG=1` adds the stack. */
export const explain = (error: unknown): string =>
  process.env.SPARKDAG_DEBUG && error instanceof Error ? String(error.stack) : messageOf(error);
