import type { V1Node, V1Pod } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { corePath, KubeApi } from '../../src/kubernetes/api.ts';
import { WatchedCollection } from '../../src/kubernetes/watch.ts';
import { IMAGE, MAIN, SPOT, type Workload } from '../contender.ts';
import { until } from '../wait.ts';

const [kubeconfig, namespace = ''] = process.argv.slice(2);
const kube = await KubeApi.connect({ kubeconfig });
const creating = pLimit(32);
const waiting = new Map<string, (outcome: 'ended' | 'lost') => void>();

const pods = new WatchedCollection<V1Pod>(kube, corePath(namespace, 'pods'), {
  onChange({ metadata, status }) {
    if (status?.containerStatuses?.[0]?.state?.terminated) waiting.get(metadata!.name!)?.('ended');
  },
});
const nodes = new WatchedCollection<V1Node>(kube, '/api/v1/nodes', {
  onChange(node, deleted) {
    for (const { metadata, spec } of deleted ? pods.values() : []) {
      if (spec?.nodeName === node.metadata?.name) waiting.get(metadata!.name!)?.('lost');
    }
  },
});

async function create(name: string, args: string[], isSpot: boolean): Promise<void> {
  const labels = { driver: name };
  const pod = await kube.create<V1Pod>(corePath(namespace, 'pods'), {
    metadata: { name, labels },
    spec: {
      restartPolicy: 'Never',
      serviceAccountName: 'spark',
      enableServiceLinks: false,
      nodeSelector: isSpot ? SPOT : {},
      volumes: [{ name: 'conf', configMap: { name } }],
      containers: [
        {
          name: 'driver',
          image: IMAGE,
          args: ['driver', MAIN, ...args],
          volumeMounts: [{ name: 'conf', mountPath: '/opt/spark/conf' }],
        },
      ],
    },
  });
  const metadata = { name, ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid: pod.metadata!.uid! }] };
  const data = { 'spark.properties': `spark.app.id=${name}\n` };
  const spec = { clusterIP: 'None', selector: labels, ports: [{ port: 7078 }] };
  await Promise.all([
    kube.create(corePath(namespace, 'configmaps'), { metadata, data }),
    kube.create(corePath(namespace, 'services'), { metadata, spec }),
  ]);
}

async function drive(name: string, args: string[], isSpot: boolean): Promise<void> {
  const settled = new Promise((resolve) => waiting.set(name, resolve));
  await creating(create, name, args, isSpot);
  const outcome = await settled;
  waiting.delete(name);
  if (outcome === 'lost') await drive(`${name}-again`, args, isSpot);
}

process.on('message', async ({ id, workload: { shape, scripts } }: { id: string; workload: Workload }) => {
  const limit = pLimit(shape === 'chain' ? 1 : Number.POSITIVE_INFINITY);
  await Promise.all(scripts.map((args, index) => limit(drive, `${id}-${index}`, args, shape === 'spot')));
  process.send?.(id);
});
await until('the watches', () => pods.isCurrent && nodes.isCurrent);
process.send?.('ready');
