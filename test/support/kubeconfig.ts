import { readFile, writeFile } from 'node:fs/promises';
import { parse, stringify } from 'yaml';
import { corePath, type KubeApi } from '../../src/kubernetes/api.ts';
import { bedLink } from './servers.ts';

/** Writes a kubeconfig for the test bed's API server with these credentials, and returns its path. */
export async function writeKubeconfig(file: string, user: object): Promise<string> {
  const config = parse(await readFile(bedLink().adminKubeconfig, 'utf8'));
  config.users[0].user = user;
  await writeFile(file, stringify(config));
  return file;
}

export async function tokenFor(admin: KubeApi, namespace: string, account: string): Promise<string> {
  const path = `${corePath(namespace, 'serviceaccounts', account)}/token`;
  return (await admin.request<any>('POST', path, { body: { spec: {} } })).status.token;
}
