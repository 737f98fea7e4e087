import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { SparkdagError } from '../../problems.ts';
import type { Chunks } from './codecs.ts';

/** The folder that Spark writes event logs to. Paths are relative to it. */
export interface EventLogStore {
  /** The files whose paths start with `prefix`, which may hold one folder. */
  list(prefix: string): Promise<string[]>;
  open(path: string): Chunks;
  close(): void;
}

/** `conf` is the job's, for the address of an S3 store. */
export async function openStore(dir: string, conf: Record<string, string>): Promise<EventLogStore> {
  const [, bucket, prefix = ''] = /^s3[an]?:\/\/([^/]+)\/?(.*)$/.exec(dir) ?? [];
  if (bucket) return s3Store(bucket, prefix.replace(/(?<=[^/])\/*$/, '/'), conf);
  if (dir.startsWith('/')) return folderStore(dir);
  throw new SparkdagError('sparkdag reads event logs from a folder or from S3 only');
}

function folderStore(dir: string): EventLogStore {
  let top: Promise<string[]> | undefined;
  return {
    async list(prefix) {
      top ??= readdir(dir);
      if (!prefix.endsWith('/')) return (await top).filter((name) => name.startsWith(prefix));
      if (!(await top).includes(prefix.slice(0, -1))) return [];
      return (await readdir(join(dir, prefix))).map((name) => prefix + name);
    },
    open: (path) => createReadStream(join(dir, path), { highWaterMark: 2 ** 20 }),
    close() {},
  };
}

/** `AWS_*` variables win over the job's settings. */
async function s3Store(Bucket: string, folder: string, conf: Record<string, string>): Promise<EventLogStore> {
  const { GetObjectCommand, paginateListObjectsV2 } = await import('@aws-sdk/client-s3');
  const { s3Client } = await import('../../s3-client.ts');
  const setting = (name: string) =>
    conf[`spark.hadoop.fs.s3a.bucket.${Bucket}.${name}`] ?? conf[`spark.hadoop.fs.s3a.${name}`];
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION } = process.env;
  const endpoint = AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL || setting('endpoint');
  const scheme = setting('connection.ssl.enabled') === 'false' ? 'http' : 'https';
  const client = s3Client({
    ...(endpoint && { endpoint: endpoint.includes('://') ? endpoint : `${scheme}://${endpoint}` }),
    region: AWS_REGION || setting('endpoint.region') || 'us-east-1',
    forcePathStyle: setting('path.style.access') === 'true',
  });
  return {
    async list(prefix) {
      const paths: string[] = [];
      for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket, Prefix: folder + prefix })) {
        paths.push(...Contents.map(({ Key = '' }) => Key.slice(folder.length)));
      }
      return paths;
    },
    async *open(path) {
      const { Body } = await client.send(new GetObjectCommand({ Bucket, Key: folder + path }));
      yield* Body as Chunks;
    },
    close: () => client.destroy(),
  };
}
