import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { DataConverter, Payload } from '@temporalio/common';

const ENCODING = 'binary/gzip-json';
/** Smaller payloads stay readable in the Temporal UI. */
const COMPRESS_ABOVE_BYTES = 128 * 1024;

const encodingOf = (payload: Payload): string => Buffer.from(payload.metadata?.encoding ?? []).toString();

async function encode(payload: Payload): Promise<Payload> {
  if (!payload.data || payload.data.length <= COMPRESS_ABOVE_BYTES || encodingOf(payload) !== 'json/plain')
    return payload;
  return { metadata: { encoding: Buffer.from(ENCODING) }, data: await promisify(gzip)(payload.data) };
}

async function decode(payload: Payload): Promise<Payload> {
  if (!payload.data || encodingOf(payload) !== ENCODING) return payload;
  return { metadata: { encoding: Buffer.from('json/plain') }, data: await promisify(gunzip)(payload.data) };
}

/** Compresses the plan and state of large DAGs, which would otherwise pass Temporal's 2 MiB limit on a payload. */
export const dataConverter: DataConverter = {
  payloadCodecs: [
    {
      encode: (payloads) => Promise.all(payloads.map(encode)),
      decode: (payloads) => Promise.all(payloads.map(decode)),
    },
  ],
};
