import { Call, isRecord } from './code.ts';
import { withoutMarks } from './placeholders.ts';

export const NEVER_RESTARTED =
  'If the job is safe to repeat, remove this line: failures and lost nodes are then retried, and the driver may run on a spot node.';

/** Finds a file that a job names. The path that comes back is relative to where the module will be saved. */
export type FindFile = (path: string) => { path: string; bytes: number } | undefined;

export type Fields = Record<string, unknown>;

/** Something that was assumed, changed or left out. It is printed above the field `at`, or else above the stage. */
export interface Note {
  text: string;
  at?: string;
}

/** One job. Any text in it may hold the marks of placeholders. */
export interface ImportedJob {
  name: string;
  /** Indexes of earlier jobs. */
  after: number[];
  /** The settings that spark-submit would have got. */
  conf: Map<string, string | Call>;
  /** A stage's options, for what has no setting. */
  fields: Fields;
  /** The param that says whether it runs, in place of a condition on a line of its script. */
  switch?: { param: string; line: number } | undefined;
  notes: Note[];
}

export interface ImportedDag {
  name: string;
  schedule?: { cron: string; timeZone?: string | undefined };
  jobs: ImportedJob[];
  notes: Note[];
}

export interface Imported {
  dags: ImportedDag[];
  /** About the file as a whole. */
  notes: string[];
}

/** A name for a DAG or a stage that is not yet `taken`, and now is. */
export function claimName(wanted: string, taken: Set<string>): string {
  const base =
    withoutMarks(wanted)
      .replace(/[\p{Cc}[\]]|^sparkdag\./gu, '-')
      .replace(/([-_. ])[-_. ]+/g, '$1')
      .slice(0, 100)
      .replace(/^[-_.\s]+|[-_.\s]+$/g, '') || 'job';
  let name = base;
  for (let count = 2; taken.has(name); count++) name = `${base}-${count}`;
  taken.add(name);
  return name;
}

/** The object at a path, made where it is missing. */
export function objectAt(fields: Fields, path: readonly string[]): Fields {
  return path.reduce((parent, key) => {
    if (!isRecord(parent[key])) parent[key] = {};
    return parent[key] as Fields;
  }, fields);
}

/** Without the fields that are unset or empty, or nothing when all are. */
export function compact(fields: Fields): Fields | undefined {
  const isEmpty = (value: unknown) =>
    value === undefined || ((Array.isArray(value) || isRecord(value)) && Object.keys(value).length === 0);
  const entries = Object.entries(fields).filter(([, value]) => !isEmpty(value));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** A copy in which each text, at any depth, is what `change` returns for it. */
export function mapTexts<T>(value: T, change: (text: string, path: string[]) => unknown, path: string[] = []): T {
  if (typeof value === 'string') return change(value, path) as T;
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, change, [...path, String(index)])) as T;
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapTexts(item, change, [...path, key])]),
  ) as T;
}

/** Every text and key, at any depth. */
export function textsOf(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (value instanceof Call) return value.args;
  if (Array.isArray(value)) return value.flatMap(textsOf);
  return isRecord(value) ? Object.entries(value).flatMap(textsOf) : [];
}
