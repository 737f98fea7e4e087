import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { addCompanion, addSecret, keepSecret, mount, nameFor, type Step, toBase64 } from '../draft.ts';
import { localPath, shippedFiles } from '../job-files.ts';
import { FILE_LISTS, splitList } from '../keys.ts';
import { secretSpans } from '../sensitive.ts';

const FOLDER = '/opt/sparkdag/files';
/** Left out of the Secrets whose values are masked, or every line of a script would vanish from its tracebacks. */
export const FILES_SUFFIX = 'files';

/** As `file:` URIs, so that the driver serves them to its executors. */
function inPod(uri: string): string {
  const path = localPath(uri);
  if (path === undefined) return uri;
  const fragment = uri.includes('#') ? uri.slice(uri.indexOf('#')) : '';
  return `file://${FOLDER}/${encodeURI(posix.basename(path))}${fragment}`;
}

function secretsInFile(name: string, content: Uint8Array): string[] {
  if (!isUtf8(content)) return [];
  const text = Buffer.from(content).toString();
  const isProgram = /\.(py|r)$/i.test(name);
  // In a program, `password = read()` is code. Only what stands in a string is the secret itself.
  const isQuoted = (at: number) => text.slice(text.lastIndexOf('\n', at) + 1, at).split(/["']/).length % 2 === 0;
  return secretSpans(text)
    .filter(([start]) => !isProgram || isQuoted(start))
    .map((span) => text.slice(...span));
}

/** Mounts the files from beside the config. If one of them holds a credential, they all go into a Secret. */
export const shipFiles: Step = (draft) => {
  const files = [...shippedFiles(draft.job, draft.read)];
  if (files.length === 0) return;
  draft.resource = inPod(draft.resource);
  for (const key of Object.values(FILE_LISTS)) {
    const uris = splitList(draft.conf.text(key));
    if (uris.length > 0) draft.conf.set(key, uris.map(inPod).join(','));
  }
  const name = nameFor(draft, FILES_SUFFIX);
  // A key allows fewer characters than a file name.
  const items = files.map(([path], index) => ({
    key: `${index + 1}-${path.replace(/[^\w.-]/g, '_').slice(-200)}`,
    path,
  }));
  const contents = files.map(([, content], index): [string, Uint8Array] => [items[index]?.key ?? '', content]);
  const secrets = files.flatMap(([path, content]) => secretsInFile(path, content));
  for (const value of secrets) keepSecret(draft, value);
  if (secrets.length > 0) {
    addSecret(draft, name, contents);
  } else {
    const binaryData = Object.fromEntries(contents.map(([key, content]) => [key, toBase64(content)]));
    addCompanion(draft, 'ConfigMap', { name }, { immutable: true, binaryData });
  }
  const source = secrets.length > 0 ? { secret: { secretName: name, items } } : { configMap: { name, items } };
  mount(draft.driver, { name: 'sparkdag-files', ...source }, { mountPath: FOLDER, readOnly: true });
};
