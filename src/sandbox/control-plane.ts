import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { access, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { KubeApi } from '../kubernetes/api.ts';
import type { Program } from './programs.ts';
import { flags, freePort, LOOPBACK, type ServerSpec } from './server.ts';

export const CONTROL_PLANE = ['etcd', 'kube-apiserver', 'kube-scheduler', 'kube-controller-manager'] as const;
type Part = (typeof CONTROL_PLANE)[number];

export interface ControlPlane {
  specs: Record<Part, ServerSpec>;
  adminKubeconfig: string;
  certDir: string;
  /** Writes a private kubeconfig for this API server, and returns its path. */
  writeKubeconfig(user: string, token: string): Promise<string>;
}

const CONTROLLERS = [
  'garbage-collector',
  'pod-garbage-collector',
  'resourcequota',
  'serviceaccount',
  'namespace',
  'node-lifecycle',
  'taint-eviction',
  'root-ca-certificate-publisher',
  'disruption',
  'persistentvolumeclaim-protection',
];

/**
 * etcd has no login, so it listens on sockets in the private folder. It insists on the form host:port, and takes that
 * as a file name in its working folder, which also keeps the path under the limit for a socket's.
 */
const ETCD_CLIENTS = 'unix://etcd-clients:0';
const ETCD_PEERS = 'unix://etcd-peers:0';

/** Makes fresh credentials in `dir`, which must be private and the servers' working folder. */
export async function controlPlane(programs: Record<Part, Program>, dir: string): Promise<ControlPlane> {
  const port = await freePort();
  const certDir = join(dir, 'certs');
  const certificate = join(certDir, 'apiserver.crt');

  async function writePrivate(name: string, content: string | Buffer): Promise<string> {
    await writeFile(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  }

  const writeKubeconfig = (user: string, token: string) =>
    writePrivate(
      `${user}.kubeconfig`,
      stringify({
        apiVersion: 'v1',
        kind: 'Config',
        clusters: [
          { name: 'sandbox', cluster: { server: `https://${LOOPBACK}:${port}`, 'certificate-authority': certificate } },
        ],
        users: [{ name: user, user: { token } }],
        contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user } }],
        'current-context': 'sandbox',
      }),
    );

  const adminToken = randomBytes(32).toString('hex');
  const adminKubeconfig = await writeKubeconfig('admin', adminToken);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = await writePrivate('service-account.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  const tokens = await writePrivate('tokens.csv', `${adminToken},admin,admin,system:masters\n`);

  async function isApiReady(): Promise<void> {
    await access(certificate);
    const kube = await KubeApi.connect({ kubeconfig: adminKubeconfig });
    await kube.request('GET', '/readyz', { tries: 1 }).finally(() => kube.close());
  }

  const spec = (name: Part, values: Parameters<typeof flags>[0]) => ({
    name,
    program: programs[name],
    args: flags(values),
  });
  const asClient = {
    kubeconfig: adminKubeconfig,
    'leader-elect': false,
    'secure-port': 0,
    'kube-api-qps': 500,
    'kube-api-burst': 1000,
  };

  const specs: ControlPlane['specs'] = {
    etcd: {
      ...spec('etcd', {
        'data-dir': '../etcd',
        'listen-client-urls': ETCD_CLIENTS,
        'advertise-client-urls': ETCD_CLIENTS,
        'listen-peer-urls': ETCD_PEERS,
        'initial-advertise-peer-urls': ETCD_PEERS,
        'initial-cluster': `default=${ETCD_PEERS}`,
        'enable-grpc-gateway': false,
      }),
      probe: () => access(join(dir, ETCD_CLIENTS.replace('unix://', ''))),
    },
    'kube-apiserver': {
      ...spec('kube-apiserver', {
        'etcd-servers': ETCD_CLIENTS,
        // With etcd 3.4 the cache answers a watch that has no resourceVersion with nothing but errors.
        'watch-cache': false,
        'bind-address': LOOPBACK,
        'advertise-address': LOOPBACK,
        'secure-port': port,
        'endpoint-reconciler-type': 'none',
        'service-cluster-ip-range': '127.96.0.0/16',
        'cert-dir': certDir,
        'anonymous-auth': false,
        'authorization-mode': 'RBAC',
        'token-auth-file': tokens,
        'service-account-issuer': 'https://kubernetes.default.svc',
        'service-account-key-file': signingKey,
        'service-account-signing-key-file': signingKey,
        'kubelet-preferred-address-types': 'InternalIP',
        'kubelet-client-certificate': certificate,
        'kubelet-client-key': join(certDir, 'apiserver.key'),
      }),
      probe: isApiReady,
    },
    'kube-scheduler': spec('kube-scheduler', asClient),
    'kube-controller-manager': spec('kube-controller-manager', {
      ...asClient,
      controllers: CONTROLLERS.map((name) => `${name}-controller`).join(','),
      'root-ca-file': certificate,
      'node-monitor-period': '2s',
      'node-monitor-grace-period': '20s',
      // Among a handful of nodes, a few that fail would otherwise count as an outage and slow or stop evictions.
      'node-eviction-rate': 10,
      'secondary-node-eviction-rate': 10,
      'large-cluster-size-threshold': 0,
    }),
  };
  return { specs, adminKubeconfig, certDir, writeKubeconfig };
}
