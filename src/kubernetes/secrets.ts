import type { V1Pod, V1Secret } from '@kubernetes/client-node';
import { ANNOTATIONS } from '../labels.ts';
import { SparkdagError } from '../problems.ts';
import { remember } from '../remember.ts';
import { mainStatus, timeOf } from '../restart/pod.ts';
import { redactor } from '../spark/redact.ts';
import { corePath, type KubeApi } from './api.ts';

type Mask = (text: string) => string;

/** By pod UID. A Secret may be rotated or deleted while the pod still holds its old value. */
const masks = remember<Mask>(5000);
const maskRecognisedKeys = redactor([]);

/** Masks the values of the Secrets that a job can read. It throws when they cannot be read, and then no text may be kept. */
export function maskerFor(api: KubeApi, pod: V1Pod): Promise<Mask> {
  const { metadata } = pod;
  const references: { secret: string; key?: string; optional?: boolean }[] = JSON.parse(
    metadata?.annotations?.[ANNOTATIONS.secrets] ?? '[]',
  );
  if (references.length === 0) return Promise.resolve(maskRecognisedKeys);
  return masks(metadata?.uid ?? '', async () => {
    const names = [...new Set(references.map(({ secret }) => secret))];
    const values = names.map(async (name) => {
      const found = await api.get<V1Secret>(corePath(metadata?.namespace ?? '', 'secrets', name));
      const isNeeded = references.some(({ secret, optional }) => secret === name && !optional);
      if (found ? hasChangedSince(found, startOf(pod)) : isNeeded) {
        throw new SparkdagError(
          `The Secret ${name} has changed or gone since the pod started, so its old values cannot be masked. Use kubectl logs.`,
        );
      }
      const data = found?.data ?? {};
      const isUsed = (key: string) =>
        references.some((reference) => reference.secret === name && (reference.key ?? key) === key);
      return Object.entries(data).flatMap(([key, value]) =>
        isUsed(key) ? Buffer.from(value, 'base64').toString() : [],
      );
    });
    return redactor((await Promise.all(values)).flat());
  });
}

function startOf(pod: V1Pod): number {
  const { running, terminated } = mainStatus(pod)?.state ?? {};
  return timeOf((running ?? terminated)?.startedAt) ?? Number.POSITIVE_INFINITY;
}

/** The API server notes when each writer last changed the fields that it owns. */
const hasChangedSince = ({ metadata }: V1Secret, since: number): boolean =>
  (metadata?.managedFields ?? []).some(
    ({ fieldsV1 = {}, time }) => 'f:data' in fieldsV1 && (timeOf(time) ?? 0) > since,
  );
