import type { V1Container, V1ObjectMeta, V1PodSpec } from '@kubernetes/client-node';
import { z } from 'zod';
import { messageOf, SparkdagError } from '../problems.ts';
import { type Job, podOptionsOf } from './job.ts';
import { localPath, type ReadFile } from './job-files.ts';
import { K8S, type Role } from './keys.ts';
import { memoize } from './memoize.ts';
import { decodeText, parseManifests } from './text-files.ts';

/** A pod being built, with its main container apart from the others. */
export interface PodDraft {
  metadata: V1ObjectMeta;
  spec: V1PodSpec;
  main: V1Container;
}

// spark-submit takes `value: 8080` for text, and the API server does not.
const word = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const words = z.record(z.string(), word).optional();
const container = z.looseObject({
  name: z.string().optional(),
  command: z.array(word).optional(),
  args: z.array(word).optional(),
  env: z.array(z.looseObject({ name: z.string(), value: word.optional() })).optional(),
  volumeMounts: z.array(z.looseObject({ name: z.string(), mountPath: z.string() })).optional(),
});
const templateSchema = z.strictObject({
  apiVersion: z.string().optional(),
  kind: z.literal('Pod').optional(),
  metadata: z.looseObject({ labels: words, annotations: words }).default({}),
  spec: z
    .looseObject({
      containers: z.array(container).default([]),
      initContainers: z.array(container).optional(),
      nodeSelector: words,
      tolerations: z.array(z.looseObject({ value: word.optional() })).optional(),
      volumes: z.array(z.looseObject({ name: z.string() })).optional(),
    })
    .prefault({}),
  status: z.unknown().optional(),
});

/** A copy without nulls, which mean "not set" in a manifest. */
const cleanCopy = <T>(value: T): T => JSON.parse(JSON.stringify(value, (_, inner) => inner ?? undefined) ?? '{}');

const parseOnce = memoize((text) => {
  const {
    documents,
    repeatedKeyLines: [repeated],
  } = parseManifests(text);
  if (repeated) throw new SparkdagError(`line ${repeated}: this key is repeated. Keep one of them.`);
  if (documents.length === 1) return documents[0];
  throw new SparkdagError(`it ${documents.length > 0 ? 'has several documents' : 'is empty'}. Write one Pod in it.`);
});

function parseFile(path: string, read: ReadFile): unknown {
  const text = decodeText(read(path), `The pod template ${path}`);
  try {
    return parseOnce(text);
  } catch (error) {
    throw new SparkdagError(`The pod template ${path}: ${messageOf(error)}`);
  }
}

function toPod(source: unknown, name: string): Omit<PodDraft, 'main'> {
  const { data, error } = templateSchema.safeParse(cleanCopy(source));
  if (data) return { metadata: data.metadata, spec: data.spec as V1PodSpec };
  const [issue] = error.issues;
  throw new SparkdagError(
    `${name} is not a Pod with metadata and spec. ${issue?.path.join('.') || 'At the top'}: ${issue?.message}`,
  );
}

/** The user's template for a role, or an empty pod. */
function loadTemplate(job: Job, role: Role, read: ReadFile): PodDraft {
  const path = job.conf.text(`${K8S}.${role}.podTemplateFile`);
  const inline = job.options[role]?.podTemplate;
  if (!path && (!inline || typeof inline === 'string')) {
    return { metadata: {}, spec: { containers: [] }, main: { name: '' } };
  }
  const pod = path
    ? toPod(parseFile(localPath(path) ?? path, read), `The pod template ${path}`)
    : toPod(inline, 'The pod template');
  const wanted = job.conf.text(`${K8S}.${role}.podTemplateContainerName`);
  const index = pod.spec.containers.findIndex(({ name }) => name === wanted);
  const [main = { name: '' }] = pod.spec.containers.splice(Math.max(0, index), 1);
  return { ...pod, main };
}

/** Adds to a list in a manifest, and leaves it out while it is empty. */
export function append<Key extends string, Owner extends { [K in Key]?: unknown[] }>(
  owner: Owner,
  key: Key,
  ...items: NonNullable<Owner[Key]>[number][]
): void {
  if (items.length > 0) Object.assign(owner, { [key]: [...(owner[key] ?? []), ...items] });
}

/** Adds to a map in a manifest, and leaves it out while it is empty. */
export function assign<Key extends string>(
  owner: { [K in Key]?: object },
  key: Key,
  entries: object | null | undefined,
): void {
  if (Object.keys(entries ?? {}).length > 0) owner[key] = { ...owner[key], ...entries };
}

export const containersOf = ({ spec, main }: PodDraft): V1Container[] => [
  main,
  ...spec.containers,
  ...(spec.initContainers ?? []),
];

/** The template with the typed fields that Spark has no keys for. */
export function draftPod(job: Job, role: Role, read: ReadFile): PodDraft {
  const pod = loadTemplate(job, role, read);
  const { tolerations, affinity, priorityClassName, securityContext, sidecars, initContainers, volumes } = podOptionsOf(
    job,
    role,
  );
  const { spec } = toPod({ spec: { tolerations, containers: sidecars, initContainers } }, `The ${role}`);
  append(pod.spec, 'tolerations', ...(spec.tolerations ?? []));
  append(pod.spec, 'containers', ...spec.containers);
  append(pod.spec, 'initContainers', ...(spec.initContainers ?? []));
  assign(pod.spec, 'affinity', cleanCopy(affinity));
  assign(pod.spec, 'securityContext', cleanCopy(securityContext));
  if (priorityClassName) pod.spec.priorityClassName = priorityClassName;
  for (const [name, volume] of Object.entries(volumes ?? {})) {
    if (!volume?.configMap && !volume?.secret) continue;
    const { mountPath, readOnly, subPath, configMap, secret } = volume;
    append(pod.spec, 'volumes', cleanCopy({ name, configMap, secret } as { name: string }));
    append(
      pod.main,
      'volumeMounts',
      cleanCopy({ name, mountPath, readOnly, subPath } as { name: string; mountPath: string }),
    );
  }
  return pod;
}
