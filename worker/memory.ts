import { setFlagsFromString } from 'node:v8';
import { mallocTrim } from './malloc-trim.ts';

/** V8 lets each heap grow to several times what is live. */
const SMALL_HEAPS = ['--optimize-for-size', '--heap-growing-percent=20', '--semi-space-growth-factor=1'];
const TRIM_EVERY_MS = 5000;

/**
 * A worker mostly waits, so it trades a little CPU for memory. This is for a process that is ours alone. Call it before
 * the rest is loaded, since a heap that has grown is slow to shrink.
 */
export function keepMemorySmall(): void {
  for (const flag of SMALL_HEAPS) setFlagsFromString(flag);
  const trim = mallocTrim();
  if (trim) setInterval(trim, TRIM_EVERY_MS).unref();
}
