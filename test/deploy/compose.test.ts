import { existsSync } from 'node:fs';
import { mkdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { createProject, REPO } from '../support/bed.ts';
import { expectSuccess, pathWith, run, tool } from './tools.ts';

const compose = await tool('docker-compose');
const { services, volumes } = JSON.parse(await compose('--file', 'docker-compose.yml', 'config', '--format', 'json'));
const all = Object.values<any>(services);

const project = await createProject('export default defineConfig(base);');
afterAll(() => project.close());

test('images are pinned, ports are on loopback, and data is in named volumes', () => {
  for (const { image } of all.filter(({ build }) => !build)) expect(image).toMatch(/:v?\d+\.\d+/);
  const ports = all.flatMap((service) => service.ports ?? []);
  expect(new Set(ports.map((port) => port.host_ip))).toEqual(new Set(['127.0.0.1']));
  for (const { type, source, read_only } of all.flatMap((service) => service.volumes ?? [])) {
    if (type === 'bind') expect([source, existsSync(source), read_only]).toEqual([source, true, true]);
    else expect(volumes).toHaveProperty([source]);
  }
});

test("the node has every hostPath that the example's pods ask for", async () => {
  const example = join(REPO, 'examples/nightly-etl');
  const { stdout } = await project.cli([
    'render',
    'nightly-etl',
    'export',
    '--config',
    `${example}/sparkdag.config.ts`,
  ]);
  const paths = [...stdout.matchAll(new RegExp(`${example}([\\w./-]+)`, 'g'))].map(([, path]) => `/app${path}`);
  expect(paths).toHaveLength(2);
  expect(services.k3s.volumes.map(({ target }: any) => target)).toEqual(expect.arrayContaining(paths));
});

test("what the worker's Dockerfile copies exists, and is let into the build", async () => {
  const dockerfile = await readFile(join(REPO, services.worker.build.dockerfile), 'utf8');
  const allowed = (await readFile(join(REPO, '.dockerignore'), 'utf8')).split('\n');
  const sources = [...dockerfile.matchAll(/^COPY (?!--from)(.*) \S+$/gm)].flatMap(([, names]) => names!.split(' '));
  expect(sources).toContain('src');
  expect(sources.filter((path) => !existsSync(join(REPO, path)) || !allowed.includes(`!${path}`))).toEqual([]);
  expect(dockerfile).toContain(` AS ${services.worker.build.target}\n`);
});

test('its set-up scripts, run twice, leave a worker nothing to complain of', async ({ onTestFinished }) => {
  const { name, dir, link, kube } = project;
  const LAKE = join(dir, 'lake');
  await mkdir(LAKE);
  const worker = { TEMPORAL_ADDRESS: link.temporalAddress, TEMPORAL_NAMESPACE: name };
  const setup = {
    ...worker,
    PATH: await pathWith(dir, ['helm', 'kubectl', 'temporal']),
    ADMIN_KUBECONFIG: link.adminKubeconfig,
    WORKER_KUBECONFIG: join(dir, 'kubeconfig'),
    SERVER: kube.server,
    WORKER_NAMESPACE: `${name}-home`,
    JOB_NAMESPACE: `${name}-jobs`,
    LAKE,
  };
  onTestFinished(async () => {
    const helm = await tool('helm', { KUBECONFIG: link.adminKubeconfig });
    await helm('uninstall', 'sparkdag', '--namespace', setup.WORKER_NAMESPACE, '--ignore-not-found');
    for (const part of ['home', 'jobs']) await kube.delete(`/api/v1/namespaces/${name}-${part}`, undefined);
  });
  for (const script of ['temporal-namespace', 'cluster', 'temporal-namespace', 'cluster']) {
    await run(['sh', `deploy/compose/${script}.sh`], setup);
  }
  expect((await stat(LAKE)).mode & 0o777).toBe(0o777);

  await project.writeConfig(`export default defineConfig({
    ...base,
    clusters: {},
    dags: [defineDag({ name: 'composed' }, (dag) => dag.spark('only', { args: ['executors=1'] }))],
  });`);
  const env = { ...worker, SPARKDAG_SANDBOX: undefined, KUBECONFIG: setup.WORKER_KUBECONFIG };
  const before = (await project.cli(['doctor'], { env })).stdout;
  expect(before).toContain('keeps closed runs for 30d');
  expect(before).toContain('The search attributes are registered');
  await project.startWorker({ env });
  expectSuccess(await project.cli(['run', 'composed', '--wait'], { env }));
  expectSuccess(await project.cli(['doctor'], { env }));
  await expect.poll(async () => (await kube.list(`/api/v1/namespaces/${name}-jobs/pods`)).items).toEqual([]);
});
