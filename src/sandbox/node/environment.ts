import type { V1Container, V1EnvVarSource } from '@kubernetes/client-node';
import { HOST_IP } from './pod-status.ts';
import type { Pod } from './runtime.ts';

/** The keys of a Secret or ConfigMap in the pod's namespace, or undefined when there is no such object. */
export type ReadData = (kind: 'Secret' | 'ConfigMap', name: string) => Promise<Map<string, Buffer> | undefined>;

/** The kubelet's expansion: `$(NAME)` is replaced when NAME is known, and `$$` becomes `$`. */
export const expand = (text: string, variables: Map<string, string>): string =>
  text.replace(/\$(?:\$|\(([^)]*)\))/g, (whole, name?: string) =>
    name === undefined ? '$' : (variables.get(name) ?? whole),
  );

/** A value of the downward API. */
export function fieldOf({ metadata, spec }: Pod, podIP: string, path: string): string {
  const [, map, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(path) ?? [];
  if (map) return metadata[map as 'labels' | 'annotations']?.[key] ?? '';
  const fields: Record<string, string | undefined> = {
    'metadata.name': metadata.name,
    'metadata.namespace': metadata.namespace,
    'metadata.uid': metadata.uid,
    'spec.nodeName': spec.nodeName,
    'spec.serviceAccountName': spec.serviceAccountName,
    'status.hostIP': HOST_IP,
    'status.hostIPs': HOST_IP,
    'status.podIP': podIP,
    'status.podIPs': podIP,
  };
  const value = fields[path];
  if (value === undefined) throw new Error(`the sandbox does not provide the field ${path}`);
  return value;
}

export async function requireData(read: ReadData, kind: 'Secret' | 'ConfigMap', name = '', optional = false) {
  const data = await read(kind, name);
  if (!data && !optional) throw new Error(`${kind.toLowerCase()} "${name}" not found`);
  return data ?? new Map<string, Buffer>();
}

async function valueFrom(source: V1EnvVarSource, pod: Pod, podIP: string, read: ReadData) {
  if (source.fieldRef) return fieldOf(pod, podIP, source.fieldRef.fieldPath);
  const reference = source.secretKeyRef ?? source.configMapKeyRef;
  if (!reference) throw new Error(`the sandbox does not provide ${Object.keys(source).join()}`);
  const { name, key, optional } = reference;
  const kind = source.secretKeyRef ? 'Secret' : 'ConfigMap';
  const value = (await requireData(read, kind, name, optional)).get(key);
  if (!value && !optional) throw new Error(`couldn't find key ${key} in ${kind} ${pod.metadata.namespace}/${name}`);
  return value?.toString();
}

/** Rejects with the message that a kubelet gives under CreateContainerConfigError. */
export async function resolveContainer(container: V1Container, pod: Pod, podIP: string, read: ReadData) {
  const variables = new Map<string, string>();
  for (const { prefix = '', secretRef, configMapRef } of container.envFrom ?? []) {
    const { name, optional } = secretRef ?? configMapRef ?? {};
    const data = await requireData(read, secretRef ? 'Secret' : 'ConfigMap', name, optional);
    for (const [key, value] of data) variables.set(prefix + key, value.toString());
  }
  for (const variable of container.env ?? []) {
    const value = variable.valueFrom
      ? await valueFrom(variable.valueFrom, pod, podIP, read)
      : expand(variable.value ?? '', variables);
    if (value !== undefined) variables.set(variable.name, value);
  }
  const expandAll = (words: string[] = []) => words.map((word) => expand(word, variables));
  return { command: expandAll(container.command), args: expandAll(container.args), env: Object.fromEntries(variables) };
}
