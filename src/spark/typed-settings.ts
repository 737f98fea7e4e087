import type { Setting, Volume } from './fields.ts';
import {
  DYNAMIC,
  ENV_PREFIX,
  FILE_LISTS,
  IMAGE,
  K8S,
  KEYTAB,
  NAMESPACE,
  ROLES,
  type Role,
  SERVICE_ACCOUNT,
} from './keys.ts';
import type { SparkOptions } from './options.ts';

/** What a typed field means for one Spark key. `null` unsets the key. */
export interface TypedSetting {
  value: Setting | null;
  /** The field, such as `executor.memory`. */
  path: string;
}

type Put = (key: string, value: Setting | string[] | null | undefined, path: string) => void;
type RoleOptions = NonNullable<SparkOptions['executor']>;

const JOB_KEYS = {
  ...FILE_LISTS,
  appName: 'spark.app.name',
  image: IMAGE,
  imagePullPolicy: `${IMAGE}.pullPolicy`,
  imagePullSecrets: `${IMAGE}.pullSecrets`,
  namespace: NAMESPACE,
  serviceAccount: SERVICE_ACCOUNT,
  packages: 'spark.jars.packages',
  excludePackages: 'spark.jars.excludes',
  repositories: 'spark.jars.repositories',
  hadoopConfigMap: `${K8S}.hadoop.configMapName`,
  eventLog: 'spark.eventLog.dir',
} as const;

const S3_KEYS = {
  endpoint: 'spark.hadoop.fs.s3a.endpoint',
  region: 'spark.hadoop.fs.s3a.endpoint.region',
  pathStyle: 'spark.hadoop.fs.s3a.path.style.access',
  accessKey: 'spark.hadoop.fs.s3a.access.key',
  secretKey: 'spark.hadoop.fs.s3a.secret.key',
} as const;

const roleKeys = (role: Role) =>
  ({
    image: `${K8S}.${role}.container.image`,
    cores: `spark.${role}.cores`,
    cpuRequest: `${K8S}.${role}.request.cores`,
    cpuLimit: `${K8S}.${role}.limit.cores`,
    memory: `spark.${role}.memory`,
    memoryOverhead: `spark.${role}.memoryOverhead`,
    memoryOverheadFactor: `spark.${role}.memoryOverheadFactor`,
    javaOptions: `spark.${role}.extraJavaOptions`,
    gpus: `spark.${role}.resource.gpu.amount`,
    pysparkMemory: `spark.${role}.pyspark.memory`,
    serviceAccount: `${K8S}.authenticate.${role}.serviceAccountName`,
  }) as const;

/** The kinds of volume that Spark has keys for. The others go into pod templates. */
export const CONF_VOLUME_TYPES = ['emptyDir', 'hostPath', 'nfs', 'persistentVolumeClaim'] as const;

/** Keeps `null` and `undefined` apart: the first unsets a key, the second says nothing about it. */
const whenSet = <T, R>(value: T | null | undefined, make: (value: T) => R): R | null | undefined =>
  value === null || value === undefined ? (value as null | undefined) : make(value);

function putFields<Field extends string>(
  put: Put,
  keys: Record<Field, string>,
  source: { [F in NoInfer<Field>]?: Parameters<Put>[1] } | null | undefined,
  at: string,
): void {
  for (const field in keys) put(keys[field], source?.[field], at + field);
}

function putVolume(put: Put, prefix: string, name: string, volume: Volume, path: string): void {
  const type = CONF_VOLUME_TYPES.find((candidate) => volume[candidate]);
  if (!type) return;
  const key = `${prefix}.volumes.${type}.${name}`;
  put(`${key}.mount.path`, volume.mountPath, path);
  put(`${key}.mount.readOnly`, volume.readOnly, path);
  put(`${key}.mount.subPath`, volume.subPath, path);
  for (const [option, value] of Object.entries(volume[type] ?? {})) put(`${key}.options.${option}`, value, path);
}

function putPodFields(put: Put, role: Role, source: SparkOptions | RoleOptions, at: string): void {
  const prefix = `${K8S}.${role}`;
  const maps = [
    ['env', ENV_PREFIX[role]],
    ['labels', `${prefix}.label.`],
    ['annotations', `${prefix}.annotation.`],
    ['nodeSelector', `${prefix}.node.selector.`],
  ] as const;
  for (const [field, keyPrefix] of maps) {
    for (const [name, value] of Object.entries(source[field] ?? {}))
      put(keyPrefix + name, value, `${at}${field}.${name}`);
  }
  put(`${prefix}.scheduler.name`, source.schedulerName, `${at}schedulerName`);
  for (const [name, volume] of Object.entries(source.volumes ?? {})) {
    if (volume) putVolume(put, prefix, name, volume, `${at}volumes.${name}`);
  }
}

function putRole(put: Put, role: Role, options: RoleOptions): void {
  const { podTemplate, scratch } = options;
  putPodFields(put, role, options, `${role}.`);
  putFields(put, roleKeys(role), options, `${role}.`);
  const templateFile = whenSet(podTemplate, (template) => (typeof template === 'string' ? template : null));
  put(`${K8S}.${role}.podTemplateFile`, templateFile, `${role}.podTemplate`);
  if (!scratch) return;
  const { size: sizeLimit, storageClass } = scratch;
  const source = storageClass
    ? { persistentVolumeClaim: { claimName: 'OnDemand', storageClass, sizeLimit } }
    : { emptyDir: { sizeLimit } };
  putVolume(
    put,
    `${K8S}.${role}`,
    'spark-local-dir-1',
    { mountPath: '/var/data/scratch', ...source },
    `${role}.scratch`,
  );
}

function putExecutors(put: Put, { instances, offHeap }: RoleOptions): void {
  put('spark.memory.offHeap.size', offHeap, 'executor.offHeap');
  put('spark.memory.offHeap.enabled', whenSet(offHeap, Boolean), 'executor.offHeap');
  if (instances === undefined) return;
  const path = 'executor.instances';
  const bounds = typeof instances === 'object' ? instances : null;
  put('spark.executor.instances', typeof instances === 'number' ? instances : null, path);
  put(`${DYNAMIC}.enabled`, bounds && true, path);
  put(`${DYNAMIC}.shuffleTracking.enabled`, bounds && true, path);
  for (const bound of ['min', 'max', 'initial'] as const) {
    put(`${DYNAMIC}.${bound}Executors`, bounds ? bounds[bound] : null, bounds ? `${path}.${bound}` : path);
  }
}

function putKerberos(put: Put, kerberos: NonNullable<SparkOptions['kerberos']>): void {
  const { krb5ConfigMap, principal, keytab, tokenSecret } = kerberos;
  put(`${K8S}.kerberos.krb5.configMapName`, krb5ConfigMap, 'kerberos.krb5ConfigMap');
  put('spark.kerberos.principal', principal, 'kerberos.principal');
  put(KEYTAB, keytab, 'kerberos.keytab');
  put(
    `${K8S}.kerberos.tokenSecret.name`,
    whenSet(tokenSecret, ({ secret }) => secret),
    'kerberos.tokenSecret',
  );
  put(
    `${K8S}.kerberos.tokenSecret.itemKey`,
    whenSet(tokenSecret, ({ key }) => key),
    'kerberos.tokenSecret',
  );
}

/** The Spark keys that the typed fields stand for. A role's own field wins over the one for all pods. */
export function typedSettings(options: SparkOptions): Map<string, TypedSetting> {
  const settings = new Map<string, TypedSetting>();
  const put: Put = (key, value, path) => {
    if (value === undefined) return;
    settings.set(key, { value: Array.isArray(value) ? value.join(',') || null : value, path });
  };
  putFields(put, JOB_KEYS, options, '');
  put('spark.eventLog.enabled', whenSet(options.eventLog, Boolean), 'eventLog');
  putFields(put, S3_KEYS, options.s3, 's3.');
  putKerberos(put, options.kerberos ?? {});
  for (const role of ROLES) {
    putPodFields(put, role, options, '');
    if (options[role]) putRole(put, role, options[role]);
  }
  putExecutors(put, options.executor ?? {});
  return settings;
}
