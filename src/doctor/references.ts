import type { V1PersistentVolumeClaim, V1Secret } from '@kubernetes/client-node';
import { corePath } from '../kubernetes/api.ts';
import { ANNOTATIONS } from '../labels.ts';
import { volumesIn } from '../spark/steps/volumes.ts';
import { attempt, type Finding, failure, groupBy, listed, orElse } from './finding.ts';
import type { Place, Workload } from './workloads.ts';

const COLLECTIONS = { Secret: 'secrets', ConfigMap: 'configmaps', PersistentVolumeClaim: 'persistentvolumeclaims' };

interface Reference {
  kind: keyof typeof COLLECTIONS;
  name: string;
  key?: string | undefined;
}

/** Every object in a manifest, with the name of the field that holds it. */
function* fieldsOf(value: unknown, field = ''): Generator<[string, Record<string, string | undefined>]> {
  if (typeof value !== 'object' || !value) return;
  if (!Array.isArray(value)) yield [field, value as Record<string, string>];
  for (const [key, inner] of Object.entries(value)) yield* fieldsOf(inner, Array.isArray(value) ? field : key);
}

/** What must exist before the stage's pods can start. */
function referencesOf({ pod, executorTemplate, companions, job }: Workload): Reference[] {
  const secrets: { secret: string; key?: string }[] = JSON.parse(
    pod.metadata?.annotations?.[ANNOTATIONS.secrets] ?? '[]',
  );
  const references = secrets.map(({ secret, key }): Reference => ({ kind: 'Secret', name: secret, key }));
  const notNeeded = new Set(companions.map(({ metadata }) => metadata?.name));
  for (const [field, { name = '', secretName, claimName = '', optional }] of fieldsOf([
    pod.spec,
    executorTemplate?.spec,
  ])) {
    if (optional) notNeeded.add(secretName ?? name);
    if (field === 'imagePullSecrets') references.push({ kind: 'Secret', name });
    if (/^configMap(Ref|KeyRef)?$/.test(field)) references.push({ kind: 'ConfigMap', name });
    if (field === 'persistentVolumeClaim') references.push({ kind: 'PersistentVolumeClaim', name: claimName });
  }
  for (const { prefix } of job ? volumesIn(job.conf, 'executor') : []) {
    const { claimName, storageClass, sizeLimit } = job?.conf.under(`${prefix}options.`) ?? {};
    // With a class and a size Spark creates the claim, and it fills in an executor's id.
    if (claimName && !(storageClass && sizeLimit) && !/OnDemand|SPARK_EXECUTOR_ID/.test(claimName))
      references.push({ kind: 'PersistentVolumeClaim', name: claimName });
  }
  return references.filter(({ name }) => name && !notNeeded.has(name));
}

export async function checkReferences({ cluster, namespace, workloads }: Place): Promise<Finding[]> {
  const byPod = new Map<Workload['pod'], Reference[]>();
  const uses = workloads.flatMap((workload) => {
    const references = byPod.get(workload.pod) ?? referencesOf(workload);
    byPod.set(workload.pod, references);
    return references.map((each) => ({ ...each, stage: workload.name }));
  });
  const objects = groupBy(uses, ({ kind, name }) => `${kind}/${name}`);
  const findings: Finding[] = [];
  for (const same of objects) {
    const [{ kind, name }] = same;
    const object = `the ${kind} "${name}"`;
    const users = (some: typeof uses) => listed(some.map(({ stage }) => stage));
    const check = async () => {
      const found = await cluster.api.get<V1Secret & V1PersistentVolumeClaim>(
        corePath(namespace, COLLECTIONS[kind], name),
      );
      if (!found)
        return failure(`${users(same)}: ${object} does not exist.`, `Create it in "${namespace}", or fix its name.`);
      if (found.status?.phase === 'Lost')
        return failure(
          `${users(same)}: ${object} has lost its volume.`,
          'Restore the volume, or create the claim again.',
        );
      const keyless = same.filter(({ key }) => key && !Object.hasOwn(found.data ?? {}, key));
      return groupBy(keyless, ({ key = '' }) => key).map((some) =>
        failure(
          `${users(some)}: ${object} has no key "${some[0].key}".`,
          `Add the key, or use one that it has: ${listed(Object.keys(found.data ?? {})) || 'it has none'}.`,
        ),
      );
    };
    findings.push(...(await attempt(object, check)));
  }
  if (objects.length === 0) return [];
  return orElse(findings, `The Secrets, ConfigMaps and claims that stages name exist (${objects.length}).`);
}
