import { posix } from 'node:path';
import { SparkdagError } from '../problems.ts';
import type { AttemptContext } from './attempt.ts';
import type { Job } from './job.ts';
import { FILE_LISTS, splitList } from './keys.ts';

export type ReadFile = AttemptContext['readFile'];

/** Kubernetes stores at most 1 MiB in a ConfigMap or a Secret. The rest is left for the names. */
const MOST_BYTES = 1_000_000;

export const readerFor =
  ({ options }: Job, readFile: ReadFile): ReadFile =>
  (path) => {
    const inline = options.inlineFiles?.[path];
    return typeof inline === 'string' ? Buffer.from(inline, 'base64') : readFile(path);
  };

/** The path on this machine that a URI names, or undefined for one that the pod resolves. */
export function localPath(uri: string): string | undefined {
  const [location = ''] = uri.split('#');
  if (location.startsWith('file:')) return location.replace(/^file:(\/\/)?/, '');
  return /^[a-z][a-z\d+.-]*:/i.test(location) || location === 'spark-internal' ? undefined : location;
}

/** Every URI that the job names, with the field that holds it. */
export function urisOf(job: Job): { uri: string; at: string }[] {
  const listed = Object.values(FILE_LISTS).flatMap((key) =>
    splitList(job.conf.text(key)).map((uri) => ({ uri, at: job.fields.get(key) ?? `conf.${key}` })),
  );
  return job.options.main ? [{ uri: job.options.main, at: 'main' }, ...listed] : listed;
}

/** The files that ship with the job, by the name that they get in the pod. */
export function shippedFiles(job: Job, read: ReadFile): Map<string, Uint8Array> {
  const paths = new Map<string, string>();
  for (const { uri } of urisOf(job)) {
    const path = localPath(uri);
    if (path === undefined) continue;
    const name = posix.basename(path);
    const other = paths.get(name) ?? path;
    if (posix.normalize(other) !== posix.normalize(path)) {
      throw new SparkdagError(`${other} and ${path} would have the same name in the pod. Rename one of them.`);
    }
    paths.set(name, path);
  }
  return withinLimit(new Map([...paths].map(([name, path]) => [name, read(path)])));
}

export const confFilesOf = ({ options }: Job, read: ReadFile): Map<string, Uint8Array> =>
  withinLimit(
    new Map(Object.entries(options.confFiles ?? {}).flatMap(([name, path]) => (path ? [[name, read(path)]] : []))),
  );

function withinLimit(files: Map<string, Uint8Array>): Map<string, Uint8Array> {
  const sizes = [...files].map(([name, { length }]) => ({ name, length })).sort((a, b) => b.length - a.length);
  const total = sizes.reduce((sum, { length }) => sum + length, 0);
  if (total <= MOST_BYTES) return files;
  throw new SparkdagError(
    `The files that ship with the job take ${Math.ceil(total / 1000)} kB, and the limit is ${MOST_BYTES / 1000} kB. ` +
      `Put ${sizes[0]?.name} in the image and name it as local:///path, or in object storage and name it by its URL.`,
  );
}
