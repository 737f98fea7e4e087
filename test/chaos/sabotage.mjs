// Loaded into the workers with --import, to break one safeguard and so show that the judge can fail.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

const SABOTAGE = {
  adoption: ['activities/create.js', 'return existing;', "return taken('is not adopted');"],
  fencing: ['kubernetes/nodes.js', "? 'gone' : 'unreachable'", "? 'gone' : 'gone'"],
};

export async function load(url, context, next) {
  const [file, intact, broken] = SABOTAGE[new URL(import.meta.url).search.slice(1)];
  const loaded = await next(url, context);
  if (!url.endsWith(file)) return loaded;
  const source = String(loaded.source);
  if (!source.includes(intact)) throw new Error(`${file} no longer holds the line that is to be broken.`);
  return { ...loaded, source: source.replace(intact, broken) };
}

if (isMainThread) register(import.meta.url);
