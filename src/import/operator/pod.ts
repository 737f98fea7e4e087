import { posix } from 'node:path';
import { kubernetesName } from '../../names.ts';
import { sharedPodFields } from '../../spark/fields.ts';
import type { Role } from '../../spark/keys.ts';
import { Call, isRecord } from '../code.ts';
import { compact, type Fields, mapTexts, type Note } from '../imported.ts';
import type { Placeholders } from '../placeholders.ts';
import type { PodSpec, Spec } from './schema.ts';

interface Context {
  /** Gains the names of the volumes that the pod uses. */
  mounted: Set<string>;
  notes: Note[];
  placeholders: Placeholders;
}

type Named = Fields & { name: string };

/** A Secret of one of these types also sets a variable to one of its files. */
const SECRET_TYPES = new Map([
  ['GCPServiceAccount', { variable: 'GOOGLE_APPLICATION_CREDENTIALS', file: 'key.json' }],
  ['HadoopDelegationToken', { variable: 'HADOOP_TOKEN_FILE_LOCATION', file: 'hadoop.token' }],
]);

/** What Spark has no setting for: typed fields where they can say it, and a pod template for the rest. */
export function podFieldsOf(role: Role, spec: Spec, context: Context): Fields {
  const pod: PodSpec = spec[role] ?? {};
  const env = envOf(pod);
  const volumes = volumesOf(role, pod, spec.volumes ?? [], context);
  const { containers = [], volumes: ownVolumes = [], ...ownSpec } = pod.template?.spec ?? {};
  const name = `spark-kubernetes-${role}`;
  const own: Fields = containers.find((container) => container.name === name) ?? containers[0] ?? { name };
  const added = (field: string, more: unknown[] = []) => [...((own[field] as unknown[]) ?? []), ...more];
  const resources = (own.resources ?? {}) as { limits?: Fields };
  const main = compact({
    ...own,
    env: added('env', env.listed),
    envFrom: added('envFrom', pod.envFrom),
    ports: added('ports', pod.ports),
    volumeMounts: added('volumeMounts', volumes.mounts),
    ...compact({ securityContext: pod.securityContext, lifecycle: pod.lifecycle }),
    // The typed field would also tell Spark to schedule tasks by GPU, which the operator did not.
    ...(pod.gpu && { resources: { ...resources, limits: { ...resources.limits, [pod.gpu.name]: pod.gpu.quantity } } }),
  });
  const podSpec = compact({
    ...ownSpec,
    ...compact({
      ...(pod.hostNetwork && { hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' }),
      dnsConfig: pod.dnsConfig,
      hostAliases: pod.hostAliases,
      shareProcessNamespace: pod.shareProcessNamespace,
      terminationGracePeriodSeconds: pod.terminationGracePeriodSeconds,
    }),
    containers:
      containers.length > 0 || Object.keys(main ?? {}).length > 1
        ? [main, ...containers.filter((container) => container !== own)]
        : [],
    volumes: [...ownVolumes, ...volumes.listed],
  });
  const fields = {
    env: env.typed,
    volumes: volumes.typed,
    affinity: pod.affinity,
    tolerations: pod.tolerations,
    priorityClassName: pod.priorityClassName,
    securityContext: pod.podSecurityContext,
    initContainers: pod.initContainers,
    sidecars: pod.sidecars,
    podTemplate: compact({ metadata: pod.template?.metadata, spec: podSpec }),
  };
  return keepShellVariables(compact(fields) ?? {}, context.placeholders);
}

/** `$NAME` in a container's command is for its own shell. */
const keepShellVariables = (fields: Fields, placeholders: Placeholders): Fields =>
  mapTexts(fields, (text, path) =>
    ['command', 'args'].includes(path.at(-2) ?? '')
      ? placeholders.replace(text, (found) => (found.isVariable && found.source) || placeholders.mark(found))
      : text,
  );

function envOf({ env = [], secrets = [], envVars = {}, envSecretKeyRefs = {} }: PodSpec): {
  typed: Fields;
  listed: Fields[];
} {
  const typed: Fields = {};
  for (const { path, secretType = '' } of secrets) {
    const { variable, file = '' } = SECRET_TYPES.get(secretType) ?? {};
    if (variable) typed[variable] = posix.join(path, file);
  }
  // `$(NAME)` sees only the variables before it, and a list alone keeps their order. The webhook put `env` last.
  const isUsed = (reference: string) => env.some(({ value }) => value?.includes(reference));
  const earlier = [
    ...Object.entries({ ...envVars, ...typed }).map(([name, value]) => ({ name, value })),
    ...Object.entries(envSecretKeyRefs).map(([name, secretKeyRef]) => ({ name, valueFrom: { secretKeyRef } })),
  ];
  if (isUsed('$(')) return { typed, listed: [...earlier.filter(({ name }) => isUsed(`$(${name})`)), ...env] };
  const listed: Fields[] = [];
  for (const variable of env) {
    const reference = variable.valueFrom?.secretKeyRef;
    if (!variable.valueFrom) typed[variable.name] = variable.value ?? '';
    else if (!isRecord(reference) || reference.optional) listed.push(variable);
    else typed[variable.name] = new Call('secret', String(reference.name), String(reference.key));
  }
  return { typed, listed };
}

function volumesOf(role: Role, pod: PodSpec, declared: Named[], { mounted, notes }: Context) {
  const implied = [
    ...(pod.configMaps ?? []).map(({ name, path }) => ({
      volume: { name: volumeName(`${name}-vol`), configMap: { name } },
      mount: { mountPath: path, readOnly: true },
    })),
    ...(pod.secrets ?? []).map(({ name, path }) => ({
      volume: { name: volumeName(`${name}-volume`), secret: { secretName: name } },
      mount: { mountPath: path },
    })),
  ];
  const volumes = new Map([...declared, ...implied.map(({ volume }) => volume)].map((one) => [one.name, one]));
  const mounts = [
    ...(pod.volumeMounts ?? []),
    ...implied.map(({ volume, mount }) => ({ name: volume.name, ...mount })),
  ];
  const others = [...(pod.sidecars ?? []), ...(pod.initContainers ?? [])].flatMap(({ volumeMounts }) =>
    Array.isArray(volumeMounts) ? (volumeMounts as Named[]) : [],
  );
  const result = { typed: {} as Fields, listed: [] as Fields[], mounts: [] as Fields[] };
  for (const name of new Set([...mounts, ...others].map((mount) => mount.name))) {
    const volume = volumes.get(name);
    if (!volume) {
      notes.push({ at: role, text: `Left out, as by the operator: the mount of ${name}, which is not in volumes.` });
      continue;
    }
    mounted.add(name);
    const own = mounts.filter((mount) => mount.name === name);
    const { name: _, ...source } = volume;
    // Kubernetes takes a volume with no source for an emptyDir.
    const { name: __, ...typed }: Fields = {
      ...own[0],
      ...(Object.keys(source).length > 0 ? source : { emptyDir: {} }),
    };
    if (own.length === 1 && sharedPodFields.volumes.safeParse({ [name]: typed }).success) result.typed[name] = typed;
    else {
      result.listed.push(volume);
      result.mounts.push(...own);
    }
  }
  return result;
}

const volumeName = (wanted: string): string => (/^[a-z\d-]{1,63}$/.test(wanted) ? wanted : kubernetesName(wanted));
