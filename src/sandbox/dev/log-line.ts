import { levels } from 'pino';

/** One line of the worker's JSON log, for a person. Anything else that the worker prints passes unchanged. */
export function readableLogLine(line: string): string {
  let entry: Record<string, unknown>;
  try {
    entry = { ...JSON.parse(line) };
  } catch {
    return line;
  }
  const { time, level, msg, pid, hostname, ...fields } = entry;
  if (typeof msg !== 'string') return line;
  const clock = new Date(time as number | string).toTimeString().slice(0, 8);
  const label = String(levels.labels[level as number] ?? level).padEnd(5);
  const details = Object.entries(fields).map(
    ([name, value]) => `${name}=${typeof value === 'string' && /^\S+$/.test(value) ? value : JSON.stringify(value)}`,
  );
  return [clock, label, msg, ...details].join(' ');
}
