import { type Document, isPair, isScalar, LineCounter, parseAllDocuments, visit } from 'yaml';
import type { z } from 'zod';
import { messageOf, SparkdagError } from '../../problems.ts';
import { isRecord } from '../code.ts';
import { claimName, type Fields, type Imported, type ImportedDag, type Note } from '../imported.ts';
import type { Placeholders } from '../placeholders.ts';
import { jobOf } from './application.ts';
import { scheduleOf } from './schedule.ts';
import { ADVICE, applicationSchema, scheduledSchema } from './schema.ts';

const TEXT_FIELDS = /^(arguments|args|command|values?|labels|annotations|nodeSelector|envVars|\w+Conf|name|key)$/;

/** A DAG for each SparkApplication and ScheduledSparkApplication in a YAML or JSON file. */
export function readApplications(text: string, placeholders: Placeholders): Imported {
  const notes: string[] = [];
  const dags: ImportedDag[] = [];
  const names = new Set<string>();
  for (const object of objectsOf(text, notes)) {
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

function objectsOf(text: string, notes: string[]): Fields[] {
  const lineCounter = new LineCounter();
  // Kubernetes reads YAML 1.1. The parser's own messages would quote the file, which may hold credentials.
  const documents = parseAllDocuments(text, { version: '1.1', lineCounter, prettyErrors: false });
  return documents.flatMap((document) => {
    for (const { code, message, pos } of document.errors) {
      const { line } = lineCounter.linePos(pos[0]);
      if (code !== 'DUPLICATE_KEY') throw new SparkdagError(`line ${line}: this is not valid YAML. ${message}.`);
      notes.push(`Line ${line} repeats a key. As in Kubernetes, the last value counts.`);
    }
    keepSpelling(document);
    try {
      return itemsOf(withoutNulls(document.toJS()));
    } catch (error) {
      throw new SparkdagError(`this is not valid YAML. ${messageOf(error)}.`);
    }
  });
}

/** `3.10`, `007`, `2027-01-04` and `no` stay as they were typed wherever text is meant. */
function keepSpelling(document: Document): void {
  visit(document, {
    Scalar(role, node, path) {
      const { value, source } = node;
      if (typeof value === 'symbol' || String(value) === source) return;
      const keys = path.flatMap((step) => (isPair(step) && isScalar(step.key) ? [String(step.key.value)] : []));
      const isText = role === 'key' || keys.slice(-2).some((key) => TEXT_FIELDS.test(key));
      const isFileMode = /^(mode|defaultMode)$/.test(keys.at(-1) ?? '');
      if (typeof value === 'string' || value === null || isFileMode) return;
      if (isText || typeof value !== 'boolean') node.value = source;
    },
  });
}

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)]));
}

/** `kubectl get -o yaml` prints a List. */
function itemsOf(value: unknown): Fields[] {
  if (Array.isArray(value)) return value.flatMap(itemsOf);
  if (!isRecord(value)) return [];
  return String(value.kind).endsWith('List') ? itemsOf(value.items) : [value];
}
