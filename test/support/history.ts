import { gunzipSync } from 'node:zlib';
import type { WorkflowHandle } from '@temporalio/client';

const GZIP_MAGIC = 0x1f8b;

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (value instanceof Uint8Array) {
    const bytes = Buffer.from(value);
    return [(bytes.length > 2 && bytes.readUInt16BE() === GZIP_MAGIC ? gunzipSync(bytes) : bytes).toString()];
  }
  return value && typeof value === 'object' ? Object.values(value).flatMap(textsIn) : [];
}

/** Every string and payload in a workflow's history, decoded, so that a search of it misses nothing. */
export const historyText = async (handle: WorkflowHandle) => textsIn(await handle.fetchHistory()).join('\n');
