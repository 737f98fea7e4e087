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
