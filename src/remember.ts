import { LRUCache } from 'lru-cache';

/** Loads each key once, even when asked for it many times at once. It keeps the `max` latest values, and no failure. */
export function remember<Value extends object>(
  max: number,
): (key: string, load: () => Promise<Value>) => Promise<Value> {
  const cache = new LRUCache<string, Value, () => Promise<Value>>({
    max,
    ignoreFetchAbort: true,
    fetchMethod: (_key, _stale, { context: load }) => load(),
  });
  return (key, load) => cache.forceFetch(key, { context: load });
}
