/** The archiver's times and sizes. Only tests change them. */
export const LIMITS = {
  /** A job that ends sooner costs one request, at its end. */
  headStartMs: 5000,
  /** Open streams for any driver, more for those on spot nodes, and more again for those on their way out. */
  streams: [200, 400, 200],
  /** Drivers with no stream, or a silent one, take turns: one in this long, however many they are. */
  turnMs: 60_000,
  /** Log rotation can stall a stream for good, so one that is silent for this long is opened again on its turn. */
  silenceMs: 300_000,
  /** The pause between two reads of one driver. It doubles while they bring nothing, up to `silenceMs`. */
  againMs: 10_000,
  /** Time for a dying driver's stream to deliver its last lines, which the kubelet may not serve twice. */
  drainMs: 1500,
  /** Reads of ended drivers at once, and the time for each. */
  finishing: 100,
  finishMs: 30_000,
  storeCallMs: 15_000,
  /** How long the log of an ended driver is tried again, as often as pods are reaped. */
  retryForMs: 3_600_000,
  /** How long the stage's next attempt, which needs the pod's name, waits for the store. */
  holdNameMs: 60_000,
  /** Text that waits in memory for the store, once its pods are gone. */
  rescuedLength: 32 * 1024 * 1024,
  tailMs: 8000,
  tailLength: 32 * 1024,
};

export type Limits = typeof LIMITS;
