const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** `secret()` and `env()` values look like objects, but are single values. */
const isReference = (value: Record<string, unknown>): boolean =>
  (typeof value.secret === 'string' && typeof value.key === 'string') ||
  (typeof value.env === 'string' && Object.keys(value).length === 1);

const isMergeable = (value: unknown): value is Record<string, unknown> => isPlainObject(value) && !isReference(value);

export type Merged<T> = T extends readonly unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]: Merged<Exclude<T[K], null>> }
    : T;

/** Later levels win: objects merge, arrays replace, `null` unsets and `undefined` changes nothing. */
export const mergeLevels = <T extends object>(levels: readonly (T | null | undefined)[]): Merged<T> =>
  levels.reduce<unknown>((merged, level) => merge(merged, level ?? {}), {}) as Merged<T>;

function merge(base: unknown, override: unknown): unknown {
  if (!isMergeable(override)) return override;
  const merged = new Map(isMergeable(base) ? Object.entries(base) : []);
  for (const [key, value] of Object.entries(override)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}
