import type { z } from 'zod';
import { SparkdagError } from '../../problems.ts';
import { parseManifests } from '../../spark/text-files.ts';
import { isRecord } from '../code.ts';
import { claimName, type Fields, type Imported, type ImportedDag, type Note } from '../imported.ts';
import type { Placeholders } from '../placeholders.ts';
import { jobOf } from './application.ts';
import { scheduleOf } from './schedule.ts';
import { ADVICE, applicationSchema, scheduledSchema } from './schema.ts';

/** A DAG for each SparkApplication and ScheduledSparkApplication in a YAML or JSON file. */
export function readApplications(text: string, placeholders: Placeholders): Imported {
  const { documents, repeatedKeyLines } = parseManifests(text);
  const notes = repeatedKeyLines.map((line) => `Line ${line} repeats a key. As in Kubernetes, the last value counts.`);
  const dags: ImportedDag[] = [];
  const names = new Set<string>();
  for (const object of itemsOf(withoutNulls(documents))) {
    const { kind, apiVersion, metadata } = object;
    const label = `${kind ?? 'document'} ${(isRecord(metadata) && metadata.name) || 'with no name'}`;
    if (kind !== 'SparkApplication' && kind !== 'ScheduledSparkApplication') {
      notes.push(`The ${label} is no Spark job and was not imported. Keep applying it if a job needs it.`);
      continue;
    }
    if (/^spark\.(apache\.org|stackable\.tech)\//.test(String(apiVersion))) {
      throw new SparkdagError(
        `${label}: ${apiVersion} has other fields than Kubeflow's operator, whose files are the ones read here. Write its settings as a spark-submit command, and import that.`,
      );
    }
    const dag = dagOf(object, label, placeholders);
    if (!String(apiVersion).startsWith('sparkoperator.k8s.io/')) {
      dag.notes.push({
        text: `${apiVersion ?? 'A document with no apiVersion'} was read as Kubeflow's v1beta2. What a vendor's operator adds by itself, such as a service account, must be added here.`,
      });
    }
    dags.push({ ...dag, name: claimName(dag.name, names) });
  }
  return { dags, notes };
}

function dagOf(object: Fields, label: string, placeholders: Placeholders): ImportedDag {
  const notes: Note[] = [];
  if (object.kind === 'SparkApplication') {
    const { metadata, spec } = parse(applicationSchema, object, label, notes);
    const job = jobOf(metadata, spec, placeholders);
    return { name: job.name, jobs: [job], notes };
  }
  const { metadata, spec } = parse(scheduledSchema, object, label, notes);
  const job = jobOf(metadata, spec.template, placeholders);
  return { name: job.name, schedule: scheduleOf(spec, notes, placeholders), jobs: [job], notes };
}

/** Takes out the fields that the schema does not know, with a note for each. */
function parse<Schema extends z.ZodType>(schema: Schema, object: Fields, label: string, notes: Note[]) {
  for (const issue of schema.safeParse(object).error?.issues ?? []) {
    if (issue.code !== 'unrecognized_keys') continue;
    const parent = issue.path.reduce((value, key) => value[String(key)] as Fields, object);
    for (const key of issue.keys) {
      delete parent[key];
      const advice = ADVICE.get(key) ?? "Kubeflow's v1beta2 has no such field there.";
      notes.push({ text: `Not carried over: ${[...issue.path, key].join('.')}. ${advice}` });
    }
  }
  const { data, error } = schema.safeParse(object);
  if (!error) return data;
  const lines = error.issues.map(({ path, message }) => `\n  ${path.join('.')}: ${message}`);
  throw new SparkdagError(`${label} is not as the operator takes it. Fix these fields:${lines.join('')}`);
}

/** A blank among arguments stays, and is refused: without it, every later argument would move up. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(
    entries.map(([key, item]) => [key, /^(arguments|args|command)$/.test(key) ? item : withoutNulls(item)]),
  );
}

/** `kubectl get -o yaml` prints a List. */
function itemsOf(value: unknown): Fields[] {
  if (Array.isArray(value)) return value.flatMap(itemsOf);
  if (!isRecord(value)) return [];
  return String(value.kind).endsWith('List') ? itemsOf(value.items) : [value];
}
