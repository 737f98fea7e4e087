/**
 * For the UI's Call Stack tab, Temporal's SDK reads the stack of an empty Error for every promise, through a source map.
 * That was half of a large run's CPU, and an interpreter's stack tells users nothing. The SDK skips a stack that it has
 * not formatted itself, and Node prefers the sandbox's own formatter. Real errors keep their frames.
 */
Error.prepareStackTrace = (error, frames) =>
  error.message ? [error, ...frames.map((frame) => `    at ${frame}`)].join('\n') : '';

// Each promise still pays for this many. The first two are Node's hook.
Error.stackTraceLimit = 5;

export {};
