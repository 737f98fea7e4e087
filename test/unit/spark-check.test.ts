import { describe, expect, it } from 'vitest';
import { env, secret } from '../../src/references.ts';
import { checkContainerJob, checkSparkJob } from '../../src/spark/check.ts';
import { containerOptionsSchema, type SparkOptions, sparkOptionsSchema } from '../../src/spark/options.ts';
import { BASE, filesReader } from './spark-fixtures.ts';

const readFile = filesReader({
  'a/job.py': '',
  'b/job.py': '',
  'big.jar': Buffer.alloc(1_100_000),
  'broken.yaml': 'kind: Pod\nspec: [',
  'empty.yaml': '# to do\n---\n',
  'latin1.yaml': Buffer.from('metadata: {annotations: {owner: Zoë}}', 'latin1'),
  'deployment.yaml': 'kind: Deployment',
  'windows.yaml': '\ufeffspec:\r\n  affinity:\r\n  containers:\r\n    - name: a\r\n',
  'site.xml': '<name>fs.s3a.secret.key</name><value>abc</value>',
});
const check = (...levels: SparkOptions[]) => checkSparkJob([BASE, ...levels], { readFile });
const K8S = 'spark.kubernetes';
const DYNAMIC = 'spark.dynamicAllocation';

describe('checkSparkJob', () => {
  it('finds nothing in a sound job, whatever unknown keys it has', () => {
    expect(
      check(
        {
          conf: {
            'spark.executor.memory': '2g',
            'spark.my.own.key': 1,
            'spark.ssl.keyPassword': secret('a', 'b'),
            'spark.hadoop.fs.oss.endpoint': 'x',
          },
        },
        {
          executor: { memory: '8g', instances: { min: 2, max: 20 }, placement: 'spot', gpus: 1 },
          driver: { podTemplate: 'windows.yaml', cores: 2 },
          conf: { 'spark.driver.cores': 2, 'spark.hadoop.fs.s3.access.key': secret('a', 'b') },
          env: { A: env('A') },
          timeZone: 'image',
          files: ['a/job.py'],
        },
      ),
    ).toEqual([]);
  });

  it.each<[SparkOptions, string, string]>([
    [{ image: null }, 'image', 'no image'],
    [{ main: null }, 'main', 'no application'],
    [{ executor: { memory: '4g' }, conf: { 'spark.executor.memory': '8g' } }, 'executor.memory', 'contradicts'],
    [{ executor: { cores: 2, cpuLimit: '1500m' } }, 'executor.cpuLimit', 'below the request 2'],
    [{ guaranteed: true, driver: { cpuLimit: 2 } }, 'driver.cpuLimit', 'equal the request'],
    [{ driver: { memory: '256m' } }, 'driver.memory', 'below 450m'],
    [{ driver: { javaOptions: '-Xmx4g' } }, 'driver.javaOptions', 'Set driver.memory'],
    [{ executor: { instances: { min: 5, max: 2 } } }, 'executor.instances.min', 'maximum of 2'],
    [
      { sparkVersion: '3.3', conf: { [`${DYNAMIC}.enabled`]: true, [`${DYNAMIC}.maxExecutors`]: 4 } },
      `conf.${DYNAMIC}.enabled`,
      'shuffle tracking',
    ],
    [{ main: 'file:///opt/job.py' }, 'main', 'write local:///opt/job.py'],
    [{ main: 'local://opt/job.py' }, 'main', 'Write local:///opt/job.py'],
    [{ jars: ['big.jar'] }, 'jars', 'Put big.jar in the image'],
    [{ main: 'a/job.py', pyFiles: ['b/job.py'] }, 'main', 'same name'],
    [{ packages: ['iceberg'] }, 'packages', 'group:artifact:version'],
    [{ confFiles: { 'core-site.xml': 'site.xml' } }, 'confFiles.core-site.xml', 'credential'],
    [{ executor: { podTemplate: 'broken.yaml' } }, 'executor.podTemplate', 'line 2: this is not valid YAML'],
    [{ executor: { podTemplate: 'empty.yaml' } }, 'executor.podTemplate', 'empty.yaml: it is empty'],
    [{ executor: { podTemplate: 'latin1.yaml' } }, 'executor.podTemplate', 'not UTF-8'],
    [
      { driver: { podTemplate: { metadata: { annotations: { db: 'pg://me:abc@db' } } } } },
      'driver.podTemplate.metadata.annotations.db',
      'credential',
    ],
    [{ image: 'fill-me-in' }, 'image', 'Replace "fill-me-in"'],
    [{ driver: { podTemplate: 'deployment.yaml' } }, 'driver.podTemplate', 'not a Pod'],
    [{ driver: { podTemplate: { spec: { nodeName: 'a' } } } }, 'driver.podTemplate', 'nodeSelector'],
    [{ labels: { team: 'Data team' } }, 'labels.team', 'annotation'],
    [{ labels: { 'sparkdag.io/dag': 'x' } }, 'labels.sparkdag.io/dag', 'sets this label'],
    [{ annotations: { db: 'pg://me:abc@db' } }, 'annotations.db', 'credential'],
    [{ env: { '1 A': 'x' } }, 'env.1 A', 'name of a variable'],
    [{ volumes: { data: { mountPath: '/data' } } }, 'volumes.data', 'exactly one'],
    [
      { restricted: true, volumes: { a: { mountPath: '/a', hostPath: { path: '/' } } } },
      'volumes.a',
      'forbids hostPath',
    ],
    [{ kerberos: { principal: 'etl' } }, 'kerberos.principal', 'keytab'],
    [{ timeZone: 'Mars/Olympus' }, 'timeZone', 'IANA'],
    [{ uiIngress: { className: 'nginx' } }, 'uiIngress.host', 'Set a host'],
  ])('refuses %j', (level, path, message) => {
    expect(check(level)).toEqual([{ path, severity: 'error', message: expect.stringContaining(message) }]);
  });

  it.each<[string, any, string, string]>([
    ['spark.executor.memory', '4Gi', 'error', 'Write 4g'],
    ['spark.driver.memory', '4096', 'error', 'a unit'],
    ['spark.driver.memory', env('MEMORY'), 'error', 'Write it out'],
    ['spark.executor.cores', '500m', 'error', 'cpuRequest'],
    ['spark.master', 'yarn', 'error', 'not on YARN'],
    ['spark.submit.deployMode', 'client', 'error', 'client mode'],
    [`${K8S}.driver.pod.featureSteps`, 'a.Volcano', 'error', 'JVM'],
    [`${K8S}.driver.pod.name`, 'mine', 'error', 'second driver'],
    [`${K8S}.driver.secretKeyRef.A`, 'db', 'error', 'name:key'],
    [`${K8S}.driver.volumes.nfs.a.mount.path`, '/a', 'error', 'options.server'],
    [`${K8S}.driver.volumes.configMap.a.mount.path`, '/a', 'error', 'volumes field'],
    ['spark.network.proxy.password', 'hunter22', 'error', "each executor's pod"],
    ['spark.executor.resource.gpu.amount', 1, 'error', 'vendor'],
    [`${K8S}.executor.instances`, 4, 'warning', 'Use spark.executor.instances'],
    [`${K8S}.executor.volumeMounts`, 'a', 'warning', 'mount.path'],
    ['spark.exector.memory', '4g', 'warning', 'Did you mean spark.executor.memory?'],
    ['spark.sql.session.timezone', 'UTC', 'warning', 'spark.sql.session.timeZone'],
    ['fs.s3a.fast.upload', true, 'warning', 'Write spark.hadoop.fs.s3a.fast.upload'],
    [`${DYNAMIC}.enabled`, true, 'warning', 'no maximum'],
    ['spark.executor.memoryOverhead', '128m', 'warning', 'OOMKilled'],
  ])('judges %s=%j', (key, value, severity, message) => {
    expect(check({ conf: { [key]: value } })).toEqual([
      { path: `conf.${key}`, severity, message: expect.stringContaining(message) },
    ]);
  });

  it.each<[SparkOptions, string]>([
    [{ image: 'spark:latest' }, 'image'],
    [{ image: 'registry:5000/spark' }, 'image'],
    [{ args: ['a\r\n'] }, 'args'],
    [{ main: 'file:a/job.py' }, 'main'],
  ])('warns of %j', (level, path) => {
    expect(check(level)).toMatchObject([{ path, severity: 'warning' }]);
  });
});

it("names a container stage's own fields", () => {
  expect(checkContainerJob([{ image: 'dbt:1', command: ['dbt'] }], { readFile })).toEqual([]);
  const problems = checkContainerJob([{ cpu: 2, cpuLimit: 1, labels: { a: '?' } }], { readFile });
  expect(problems.map(({ path }) => path)).toEqual(['labels.a', 'image', 'cpuLimit']);
});

describe('the schemas', () => {
  it.each([
    [{ executor: { memory: '4Gi' } }, 'Write 4g.'],
    [{ executor: { memory: '1.5g' } }, 'Write 1536m.'],
    [{ executor: { memory: 4096 } }, 'with its unit'],
    [{ executor: { cores: 0.5 } }, 'cpuRequest'],
    [{ executor: { scratch: { size: '50g' } } }, '50Gi'],
    [{ jars: ['a.jar,b.jar'] }, 'commas'],
    [{ sparkVersion: '2.4.8' }, 'from 3.3'],
  ])('explain %j', (options, message) => {
    expect(sparkOptionsSchema.safeParse(options).error?.issues[0]?.message).toContain(message);
  });

  it("take a container's memory in either notation", () => {
    const accepted = ['2Gi', '2g', '2 lots'].map((memory) => containerOptionsSchema.safeParse({ memory }).success);
    expect(accepted).toEqual([true, true, false]);
  });
});
