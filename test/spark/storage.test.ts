import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { secret } from '../../src/references.ts';
import { startS3 } from '../support/s3.ts';
import { createJob, PACKAGE_CACHE } from './job.ts';

const dockerfile = readFileSync(new URL('../../examples/nightly-etl/Dockerfile', import.meta.url), 'utf8');
const EXAMPLE_IMAGE = {
  image: /^FROM apache\/(\S+)/m.exec(dockerfile)![1],
  packages: [...dockerfile.matchAll(/\{MAVEN\}\/(\S+)\/(\S+)\/(\S+)\/\S+\.jar/g)].map(
    ([, group, artifact, version]) => `${group.replaceAll('/', '.')}:${artifact}:${version}`,
  ),
};
const S3_IMAGES = [{ image: 'spark:3.5.10', packages: ['org.apache.hadoop:hadoop-aws:3.3.4'] }, EXAMPLE_IMAGE];

it.each(S3_IMAGES)('a job on $image reads and writes S3 with credentials from a Secret', async (image) => {
  const [job, { endpoint, keys, client }] = [await createJob(), await startS3()];
  await client.putObject({ Bucket: 'lake', Key: 'orders.csv', Body: 'region,cents\neu,100\nus,250\neu,23\n' });
  expect((await fetch(`${endpoint}/lake/orders.csv`)).status).toBe(403);
  await job.createSecret('lake', keys);
  await job.start({
    ...image,
    main: job.ship('s3_totals.py'),
    s3: {
      endpoint,
      region: 'us-east-1',
      pathStyle: true,
      accessKey: secret('lake', 'accessKey'),
      secretKey: secret('lake', 'secretKey'),
    },
    conf: {
      ...PACKAGE_CACHE,
      // Without the keys, the default chain would go on to ask a cloud's metadata service.
      'spark.hadoop.fs.s3a.aws.credentials.provider': 'org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider',
    },
    executor: { instances: 1 },
  });
  const { Contents } = await client.listObjectsV2({ Bucket: 'lake', Prefix: 'totals/part-' });
  expect(Contents).toHaveLength(1);
  const { Body } = await client.getObject({ Bucket: 'lake', Key: Contents![0]!.Key });
  expect(await Body!.transformToString()).toBe('eu,123\nus,250\n');
});

it('a job commits to an Iceberg table', async () => {
  const job = await createJob();
  await job.start({
    image: 'spark:3.5.10',
    main: job.ship('iceberg_commits.py'),
    packages: ['org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.9.2'],
    volumes: { warehouse: { mountPath: '/warehouse', hostPath: { path: join(job.project.dir, 'warehouse') } } },
    conf: {
      ...PACKAGE_CACHE,
      'spark.sql.extensions': 'org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions',
      'spark.sql.catalog.lake': 'org.apache.iceberg.spark.SparkCatalog',
      'spark.sql.catalog.lake.type': 'hadoop',
      'spark.sql.catalog.lake.warehouse': '/warehouse',
    },
    executor: { instances: 1 },
  });
  expect(job.read('count')).toBe('90');
  const metadata = 'warehouse/sales/orders/metadata';
  const { snapshots } = JSON.parse(job.read(`${metadata}/v${job.read(`${metadata}/version-hint.text`)}.metadata.json`));
  expect(snapshots).toMatchObject([
    { summary: { operation: 'append', 'total-records': '100' } },
    { summary: { operation: 'overwrite', 'total-records': '90' } },
  ]);
});
