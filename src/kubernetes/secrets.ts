import type { V1Pod, V1Secret } from '@kubernetes/client-node';
import { LRUCache } from 'lru-cache';
import { ANNOTATIONS } from '../labels.ts';
import { SparkdagError } from '../problems.ts';
import { remember } from '../remember.ts';
import { mainStatus, timeOf } from '../restart/pod.ts';
import { redactor } from '../spark/redact.ts';
import { corePath, type KubeApi } from './api.ts';

type Mask = (text: string) => string;

type Reference = { secret: string; key?: string; optional?: boolean };

const REMEMBERED = 10_000;
/** By pod UID and Secret. A Secret may be rotated or deleted while the pod holds an old value, or has yet to get one. */
const readings = new LRUCache<string, { values: string[]; hasValuesAtStart: boolean }>({ max: REMEMBERED });
const masks = remember<Mask>(REMEMBERED);
const maskRecognisedKeys = redactor([]);

/**
 * Masks the values of the Secrets that a job can read. They are read once before it starts, once while it runs, and once
 * it has ended. It throws when the values at its start are not known, and then no text may be kept.
 */
export function maskerFor(api: KubeApi, pod: V1Pod): Promise<Mask> {
  const references: Reference[] = JSON.parse(pod.metadata?.annotations?.[ANNOTATIONS.secrets] ?? '[]');
  if (references.length === 0) return Promise.resolve(maskRecognisedKeys);
  const { running, terminated } = mainStatus(pod)?.state ?? {};
  return masks(`${pod.metadata?.uid}/${terminated ? 'ended' : running ? 'running' : 'waiting'}`, async () => {
    const names = [...new Set(references.map(({ secret }) => secret))];
    const values = names.map((name) =>
      valuesOf(
        api,
        pod,
        name,
        references.filter(({ secret }) => secret === name),
      ),
    );
    return redactor((await Promise.all(values)).flat());
  });
}

/** Every value of one Secret that this process has seen the pod refer to. */
async function valuesOf(api: KubeApi, pod: V1Pod, name: string, references: Reference[]): Promise<string[]> {
  const found = await api.get<V1Secret>(corePath(pod.metadata?.namespace ?? '', 'secrets', name));
  const id = `${pod.metadata?.uid}/${name}`;
  const earlier = readings.get(id);
  const startedAt = startOf(pod);
  const isNeeded = references.some(({ optional }) => !optional);
  const isAsAtStart = startedAt !== undefined && (found ? !hasChangedSince(found, startedAt) : !isNeeded);
  const hasValuesAtStart = isAsAtStart || Boolean(earlier?.hasValuesAtStart);
  if (found ? startedAt !== undefined && !hasValuesAtStart : isNeeded && !earlier) {
    throw new SparkdagError(
      `The Secret ${name} has changed or gone since the pod started, so its old values cannot be masked. Use kubectl logs.`,
    );
  }
  const current = Object.entries(found?.data ?? {})
    .filter(([key]) => references.some((reference) => (reference.key ?? key) === key))
    .map(([, value]) => Buffer.from(value, 'base64').toString());
  const values = [...new Set([...(earlier?.values ?? []), ...current])];
  readings.set(id, { values, hasValuesAtStart });
  return values;
}

function startOf(pod: V1Pod): number | undefined {
  const { running, terminated } = mainStatus(pod)?.state ?? {};
  return timeOf((running ?? terminated)?.startedAt);
}

/** The API server notes when each writer last changed the fields that it owns. */
const hasChangedSince = ({ metadata }: V1Secret, since: number): boolean =>
  (metadata?.managedFields ?? []).some(
    ({ fieldsV1 = {}, time }) => 'f:data' in fieldsV1 && (timeOf(time) ?? 0) > since,
  );
