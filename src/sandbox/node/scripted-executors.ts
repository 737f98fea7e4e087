import { posix } from 'node:path';
import type { V1Pod } from '@kubernetes/client-node';
import { parse as parseProperties } from 'dot-properties';
import { parse as parseYaml } from 'yaml';
import { corePath } from '../../kubernetes/api.ts';
import { messageOf } from '../../problems.ts';
import type { Launch } from './runtime.ts';
import { warn } from './uplink.ts';

function mountedFile({ container, volumes }: Launch, path = ''): string {
  const files = (container.volumeMounts ?? []).map(({ name, mountPath, subPath = '' }) =>
    volumes.get(name)?.get(posix.join(subPath, posix.relative(mountPath, path))),
  );
  return files.find(Boolean)?.toString() ?? '';
}

const executorLabels = ({ pod }: Launch) => ({
  'spark-app-selector': pod.metadata.labels?.['spark-app-selector'] ?? pod.metadata.uid,
  'spark-role': 'executor',
});

/** Creates idle executor pods with the labels, owner and placement that Spark would take from the driver's conf. */
export async function createExecutors(launch: Launch, count: number, signal: AbortSignal): Promise<void> {
  const conf = parseProperties(mountedFile(launch, '/opt/spark/conf/spark.properties')) as Record<string, string>;
  const under = (prefix: string) =>
    Object.fromEntries(
      Object.entries(conf).flatMap(([key, value]) =>
        key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : [],
      ),
    );
  const template: V1Pod = parseYaml(mountedFile(launch, conf['spark.kubernetes.executor.podTemplateFile'])) ?? {};
  const { affinity, tolerations, nodeSelector, priorityClassName, securityContext } = template.spec ?? {};
  const { name, namespace, uid } = launch.pod.metadata;
  for (let id = 1; id <= count && !signal.aborted; id++) {
    const executor: V1Pod = {
      metadata: {
        name: `${name.slice(0, 40)}-${uid.slice(0, 8)}-exec-${id}`,
        labels: {
          ...template.metadata?.labels,
          ...under('spark.kubernetes.executor.label.'),
          ...executorLabels(launch),
          'spark-exec-id': String(id),
        },
        ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }],
      },
      spec: {
        restartPolicy: 'Never',
        containers: [{ name: 'spark-kubernetes-executor', image: launch.container.image, args: ['sleep=7d'] }],
        nodeSelector: {
          ...nodeSelector,
          ...under('spark.kubernetes.node.selector.'),
          ...under('spark.kubernetes.executor.node.selector.'),
        },
        affinity,
        tolerations,
        priorityClassName,
        securityContext,
      },
    };
    // Like Spark, it logs a refusal and goes on without that executor.
    await launch.uplink
      .call((api) => api.create(corePath(namespace, 'pods'), executor))
      .catch((error: unknown) => launch.log.append(messageOf(error)));
  }
}

export function deleteExecutors(launch: Launch): void {
  if (!launch.uplink.isUp) return;
  const labelSelector = Object.entries(executorLabels(launch))
    .map((label) => label.join('='))
    .join();
  const path = corePath(launch.pod.metadata.namespace, 'pods');
  launch.uplink.call((api) => api.request('DELETE', path, { query: { labelSelector } })).catch(warn);
}
