import type { KubernetesObject, V1PolicyRule } from '@kubernetes/client-node';
import { readPermissions } from '../config/package-files.ts';
import { collectionPath, corePath, type KubeApi } from '../kubernetes/api.ts';

type Account = { kind: 'ServiceAccount'; namespace: string; name: string };

const RBAC = 'rbac.authorization.k8s.io';
const YEAR_SECONDS = 365 * 86_400;

const account = (namespace: string, name: string): Account => ({ kind: 'ServiceAccount', namespace, name });
const WORKER = account('sparkdag-system', 'worker');

/** Creates the worker's service account, which may do nothing in a namespace until that is prepared. Returns a token. */
export async function createWorkerAccount(admin: KubeApi): Promise<string> {
  const { workerCluster } = await readPermissions();
  await createAccounts(admin, WORKER.namespace, [WORKER]);
  await grant(admin, { name: 'sparkdag-worker' }, workerCluster, [WORKER]);
  const path = `${corePath(WORKER.namespace, 'serviceaccounts', WORKER.name)}/token`;
  const body = { spec: { expirationSeconds: YEAR_SECONDS } };
  return (await admin.request<{ status: { token: string } }>('POST', path, { body })).status.token;
}

/**
 * Makes a namespace fit for jobs: the worker's Role, and the driver's for the accounts `spark`, `default` (which a job
 * that names none gets) and any others given. It may be called again.
 */
export async function prepareNamespace(admin: KubeApi, namespace: string, accounts: string[] = []): Promise<void> {
  const { worker, driver } = await readPermissions();
  const drivers = [...new Set(['spark', 'default', ...accounts])].map((name) => account(namespace, name));
  await createAccounts(admin, namespace, drivers);
  await Promise.all([
    grant(admin, { name: 'sparkdag-worker', namespace }, worker, [WORKER]),
    grant(admin, { name: 'sparkdag-driver', namespace }, driver, drivers),
  ]);
}

async function createAccounts(admin: KubeApi, namespace: string, accounts: Account[]): Promise<void> {
  await apply(admin, { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  await Promise.all(accounts.map(({ kind, ...metadata }) => apply(admin, { apiVersion: 'v1', kind, metadata })));
}

async function grant(
  admin: KubeApi,
  metadata: { name: string; namespace?: string },
  rules: V1PolicyRule[],
  subjects: Account[],
): Promise<void> {
  const apiVersion = `${RBAC}/v1`;
  const kind = metadata.namespace ? 'Role' : 'ClusterRole';
  const roleRef = { apiGroup: RBAC, kind, name: metadata.name };
  await apply(admin, { apiVersion, kind, metadata, rules });
  await apply(admin, { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects });
}

/** Server-side apply: creates the object, or brings one from an earlier start up to date. */
async function apply<T extends KubernetesObject>(admin: KubeApi, body: T): Promise<void> {
  await admin.request('PATCH', `${collectionPath(body)}/${encodeURIComponent(body.metadata?.name ?? '')}`, {
    body,
    contentType: 'application/apply-patch+yaml',
    query: { fieldManager: 'sparkdag-sandbox', force: true },
  });
}
