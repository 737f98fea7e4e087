import { messageOf } from '../problems.ts';
import { plain } from '../report/plain.ts';

/** An error as a person should see it. `SPARKDAG_DEBUG=1` adds the stack. */
export const explain = (error: unknown): string =>
  plain(process.env.SPARKDAG_DEBUG && error instanceof Error ? String(error.stack) : messageOf(error));
