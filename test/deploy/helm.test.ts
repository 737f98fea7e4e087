import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { corePath } from '../../src/kubernetes/api.ts';
import { createProject, REPO } from '../support/bed.ts';
import { tokenFor, writeKubeconfig } from '../support/kubeconfig.ts';
import { expectSuccess, tool } from './tools.ts';

const CHART = 'deploy/helm/sparkdag';
const REQUIRED = '--set=image.repository=example.com/missing,image.tag=v1,temporal.address=temporal:7233';

const project = await createProject('export default defineConfig(base);');
const helm = await tool('helm', { KUBECONFIG: project.link.adminKubeconfig });
afterAll(() => project.close());

async function render(...settings: string[]): Promise<(kind: string) => any> {
  const text = await helm('template', 'etl', CHART, REQUIRED, ...settings.map((setting) => `--set=${setting}`));
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  return (kind) => objects.find((object) => object?.kind === kind);
}

describe('rendering', () => {
  test('helm lint accepts the chart, whose version is that of the package', async () => {
    expect(await helm('lint', '--strict', CHART, REQUIRED)).toContain('0 chart(s) failed');
    const { version } = JSON.parse(await readFile(join(REPO, 'package.json'), 'utf8'));
    expect(parse(await helm('show', 'chart', CHART))).toMatchObject({ version, appVersion: version });
  });

  test.each([
    ['temporal.address=', 'Set temporal.address'],
    ['image.repository=', 'Set image.repository'],
    ['worker.replicas=2', 'cannot share a ReadWriteOnce volume'],
    ['logs.store=none', 'logs/store'],
    ['worker.replica=2', 'replica'],
  ])('%s is refused', async (setting, message) => {
    await expect(render(setting)).rejects.toThrow(message);
  });

  test('logs go to a claim at the default folder, unless they go to S3', async () => {
    const onVolume = await render();
    const { containers, volumes } = onVolume('Deployment').spec.template.spec;
    const { name } = containers[0].volumeMounts.find(({ mountPath }: any) => mountPath === '/app/.sparkdag/logs');
    const claimName = onVolume('PersistentVolumeClaim').metadata.name;
    expect(volumes).toContainEqual({ name, persistentVolumeClaim: { claimName } });
    const inS3 = await render('logs.store=s3', 'worker.replicas=2');
    expect(inS3('PersistentVolumeClaim')).toBeUndefined();
    expect(inS3('PodDisruptionBudget')).toBeDefined();
  });

  test('the monitors hold the rules and the dashboard unchanged, and select the worker', async () => {
    const object = await render('monitoring.podMonitor=true,monitoring.rules=true,monitoring.dashboard=true');
    const source = (name: string) => readFile(join(REPO, CHART, 'monitoring', name), 'utf8');
    expect(object('PrometheusRule').spec).toEqual(parse(await source('rules.yaml')));
    expect(object('ConfigMap').data['sparkdag.json']).toBe(await source('dashboard.json'));
    const { metadata, spec } = object('Deployment').spec.template;
    expect(metadata.labels).toMatchObject(object('PodMonitor').spec.selector.matchLabels);
    expect(object('PodMonitor').spec.podMetricsEndpoints[0].port).toBe(spec.containers[0].ports[0].name);
  });
});

test('installed on the API server, it grants what a run needs and little else', async ({ onTestFinished }) => {
  const { kube, name, dir } = project;
  const [home, first, second] = [`${name}-home`, `${name}-a`, `${name}-b`];
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await kube.create('/api/v1/namespaces', { metadata: { name: home, labels } });
  onTestFinished(async () => {
    await helm('uninstall', 'sparkdag', '--namespace', home, '--ignore-not-found');
    for (const namespace of [home, first, second]) await kube.delete(`/api/v1/namespaces/${namespace}`, undefined);
  });
  const values = {
    temporal: { apiKeySecret: 'key', tls: { caSecret: 'ca', clientSecret: 'client', serverName: 'temporal.test' } },
    jobs: {
      namespaces: [first, second],
      createNamespaces: true,
      quota: { pods: 64 },
      priorityClass: { create: true, name },
    },
    worker: { env: [{ name: 'AWS_REGION', value: 'eu-west-1' }], nodeSelector: { pool: 'none' } },
    monitoring: { dashboard: true },
  };
  await writeFile(join(dir, 'values.json'), JSON.stringify(values));
  const install = [
    'upgrade',
    '--install',
    'sparkdag',
    CHART,
    '--namespace',
    home,
    REQUIRED,
    '-f',
    `${dir}/values.json`,
  ];
  expect(await helm(...install)).toContain(`namespace: '${first}'`);
  expect(await helm(...install)).toContain('REVISION: 2');

  // No controller here makes a Deployment's pods, so the pod is put to the restricted level in a dry run.
  const { template } = (await kube.get<any>(`/apis/apps/v1/namespaces/${home}/deployments/sparkdag`)).spec;
  const pod = await kube.create<any>(corePath(home, 'pods'), { ...template, metadata: { name } }, { dryRun: 'All' });
  expect(pod.spec.containers[0].env).toContainEqual({
    name: 'TEMPORAL_API_KEY',
    valueFrom: { secretKeyRef: { name: 'key', key: 'api-key' } },
  });

  await project.writeConfig(`export default defineConfig({
    ...base,
    clusters: { default: { namespace: '${first}' } },
    dags: [defineDag({ name: 'charted', defaults: { serviceAccount: 'spark', priorityClassName: '${name}' } }, (dag) => {
      const first = dag.spark('first', { args: ['executors=1'] });
      dag.spark('second', { after: [first], namespace: '${second}', uiIngress: { host: '{pod}.example.com' } });
    })],
  });`);
  const KUBECONFIG = await writeKubeconfig(join(dir, 'kubeconfig'), { token: await tokenFor(kube, home, 'sparkdag') });
  const env = { SPARKDAG_SANDBOX: undefined, TEMPORAL_ADDRESS: project.link.temporalAddress, KUBECONFIG };
  const worker = await project.startWorker({ env });
  expectSuccess(await project.cli(['run', 'charted', '--wait'], { env }));
  expectSuccess(await project.cli(['doctor'], { env }));
  await expect.poll(async () => (await kube.list(corePath(second, 'pods'))).items).toEqual([]);
  expect(await worker.stop()).toBe(0);

  const kubectl = await tool('kubectl', { KUBECONFIG });
  // A create that is tried again reads, and may replace, what the first try made.
  for (const verb of ['get', 'delete'])
    expect(await kubectl('auth', 'can-i', verb, 'ingresses', '-n', second)).toMatch(/^yes/);
  for (const request of [`get secrets -n ${home}`, `create pods --subresource=exec -n ${first}`, 'delete nodes']) {
    await expect(kubectl('auth', 'can-i', ...request.split(' '))).rejects.toThrow(/\nno\b/);
  }
});
