import { createHash } from 'node:crypto';

const sortKeys = (_key: string, value: unknown): unknown =>
  value && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Hex digits of a JSON value's hash, whatever the order of its keys. */
export const shortHash = (value: unknown, length = 12): string =>
  createHash('sha256')
    .update(JSON.stringify(value, sortKeys) ?? '')
    .digest('hex')
    .slice(0, length);

/**
 * A DNS label that starts with a letter: as much of `text` as fits, and a hash of `identity`, so that different
 * identities never share a name.
 */
export function kubernetesName(text: string, maxLength = 63, identity: unknown = text): string {
  const hash = shortHash(identity);
  const readable = text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^[^a-z]+/, '')
    .slice(0, maxLength - hash.length - 1)
    .replace(/-$/, '');
  return `${readable || 'x'}-${hash}`;
}

/** The text itself where a label can hold it. */
export const labelValue = (text: string): string =>
  /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(text) ? text : kubernetesName(text);
