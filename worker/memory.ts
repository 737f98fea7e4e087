import { setFlagsFromString } from 'node:v8';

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

/** glibc keeps the pages that a burst has freed, some 100 MB after 2,000 drivers, until it is asked for them. */
export function mallocTrim(): (() => void) | undefined {
  const { emitWarning } = process;
  // Node calls its FFI experimental, in a line that is not JSON.
  process.emitWarning = () => {};
  try {
    const { functions } = process
      .getBuiltinModule('node:ffi')
      .dlopen('libc.so.6', { malloc_trim: { arguments: ['u64'], return: 'i32' } });
    return () => void functions.malloc_trim(0n);
  } catch {
    // Other C libraries, as on macOS, have no such call.
    return undefined;
  } finally {
    process.emitWarning = emitWarning;
  }
}
