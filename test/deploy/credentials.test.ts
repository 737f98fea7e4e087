import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { corePath, KubeApi } from '../../src/kubernetes/api.ts';
import { createProject } from '../support/bed.ts';
import { tokenFor, writeKubeconfig } from '../support/kubeconfig.ts';

const project = await createProject('export default defineConfig(base);');
const { kube, dir, namespace } = project;
afterAll(() => project.close());

async function connectAs(user: object): Promise<KubeApi> {
  const api = await KubeApi.connect({ kubeconfig: await writeKubeconfig(join(dir, 'kubeconfig'), user) });
  onTestFinished(() => api.close());
  return api;
}

/** A plugin beside the kubeconfig, named by a relative path. */
async function plugin(script: string) {
  await writeFile(join(dir, 'plugin'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const env = [{ name: 'DIR', value: dir }];
  return { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin', args: ['--key=planted'], env } };
}

async function issueToken(account: string): Promise<void> {
  await kube.create(corePath(namespace, 'serviceaccounts'), { metadata: { name: account } });
  await writeFile(join(dir, 'token'), `${await tokenFor(kube, namespace, account)}\n`);
}

async function accountOf(api: KubeApi, tries?: number): Promise<string> {
  const review = await api.request<any>('POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', {
    body: {},
    tries,
  });
  return review.status.userInfo.username.split(':').at(-1);
}

const PRINT_TOKEN = `echo "$KUBERNETES_EXEC_INFO" >> "$DIR/calls"; printf '{"status":{"token":"%s"}}' "$(cat "$DIR/token")"`;

test.each([
  ['exec', () => plugin(PRINT_TOKEN)],
  ['file', async () => ({ tokenFile: 'token' })],
])('no request fails when a token (%s) is replaced and revoked', async (kind, user) => {
  await issueToken(`${kind}-old`);
  const api = await connectAs(await user());
  expect(await accountOf(api)).toBe(`${kind}-old`);
  await issueToken(`${kind}-new`);
  await kube.delete(corePath(namespace, 'serviceaccounts', `${kind}-old`), undefined);
  // The API server goes on trusting a token for some seconds.
  const answers = new Set<string>();
  await expect
    .poll(async () => answers.add(await accountOf(api).catch(String)), { interval: 500 })
    .toContain(`${kind}-new`);
  answers.delete(`${kind}-old`);
  expect([...answers]).toEqual([`${kind}-new`]);
  if (kind !== 'exec') return;
  const calls = (await readFile(join(dir, 'calls'), 'utf8')).trim().split('\n');
  expect(calls.map((line) => JSON.parse(line).kind)).toEqual(['ExecCredential', 'ExecCredential']);
});

test.each([
  ['fails', 'echo "Please log in" >&2; exit 1', 'failed (Please log in)'],
  ['prints something else', 'echo planted', 'printed no ExecCredential'],
  ['hangs', 'exec sleep 600', 'gave no answer in 30s'],
])('a plugin that %s is named without its secrets, and is asked again', async (kind, script, message) => {
  const api = await connectAs(await plugin(script));
  const error = await accountOf(api, 1).catch(String);
  expect(error).toContain(`the plugin ./plugin ${message}`);
  expect(error).not.toContain('planted');
  const account = kind.replaceAll(' ', '-');
  await issueToken(account);
  await plugin(PRINT_TOKEN);
  expect(await accountOf(api, 1)).toBe(account);
});
