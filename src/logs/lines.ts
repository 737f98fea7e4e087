/** A line as the kubelet prints it with `timestamps`. */
export interface LogLine {
  /** UTC with nine decimals, so that times sort as text. */
  time: string;
  text: string;
}

/**
 * A place in a log: the latest time so far, and how many lines came since that time first appeared. A time alone is not
 * enough, since lines can share one, and stdout and stderr are stamped slightly out of order.
 */
export interface Position {
  time: string;
  count: number;
}

export const START: Position = { time: '1970-01-01T00:00:00.000000000Z', count: 0 };

const advance = (from: Position, { time }: LogLine): Position =>
  time > from.time ? { time, count: 1 } : { time: from.time, count: from.count + 1 };

export const compare = (a: Position, b: Position): number =>
  a.time === b.time ? a.count - b.count : a.time < b.time ? -1 : 1;

const STAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) /;

/** Undefined for text with no time, which is the kubelet's own complaint and not the container's output. */
export function parseLine(line: string): LogLine | undefined {
  const [stamp, decimals = '', zone] = STAMP.exec(line) ?? [];
  if (!stamp) return undefined;
  const local = stamp.slice(0, 19);
  const seconds = zone === 'Z' ? local : new Date(local + zone).toISOString().slice(0, 19);
  return { time: `${seconds}.${decimals.padEnd(9, '0')}Z`, text: line.slice(stamp.length) };
}

export const formatLine = ({ time, text }: LogLine): string => `${time} ${text}\n`;

/** Passes only the lines after a position, from any number of reads that overlap. */
export class Cursor {
  constructor(public position: Position = START) {}

  /** A filter for the lines of one read, in order. A read from Kubernetes counts from `START` wherever it begins. */
  filter(from: Position = START): (line: LogLine) => boolean {
    let reached = from;
    return (line) => {
      reached = advance(reached, line);
      if (compare(reached, this.position) <= 0) return false;
      this.position = reached;
      return true;
    };
  }
}
