import { existsSync, readFileSync } from 'node:fs';

/** The JSON lines of a file that is being appended to, and so may be missing, empty or in the middle of a line. */
export const readLedger = (file: string): any[] =>
  (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []).map((line) => JSON.parse(line));
