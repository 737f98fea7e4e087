import { isDeepStrictEqual } from 'node:util';
import { sharedPodFields } from '../spark/fields.ts';
import { DYNAMIC, ENV_PREFIX, FILE_LISTS, K8S, ROLES, SHARED_NODE_SELECTOR, splitList } from '../spark/keys.ts';
import { type SparkOptions, sparkOptionsSchema } from '../spark/options.ts';
import { typedSettings } from '../spark/typed-settings.ts';
import { Call } from './code.ts';
import { type Fields, type ImportedJob, objectAt, textsOf } from './imported.ts';
import { hasMarks, type Placeholders } from './placeholders.ts';

const LISTS = [...Object.keys(FILE_LISTS), 'packages', 'excludePackages', 'repositories', 'imagePullSecrets'];
const ROLE_FIELDS =
  'image cores cpuRequest cpuLimit memory memoryOverhead memoryOverheadFactor javaOptions schedulerName';
/** The fields that stand for one key and change nothing else. */
const PLAIN_FIELDS = [
  ...'appName image imagePullPolicy namespace serviceAccount hadoopConfigMap'.split(' '),
  ...LISTS,
  ...ROLES.flatMap((role) => [...ROLE_FIELDS.split(' '), 'podTemplate'].map((field) => `${role}.${field}`)),
  ...['pysparkMemory', 'serviceAccount'].map((field) => `executor.${field}`),
  ...['endpoint', 'region', 'pathStyle', 'accessKey', 'secretKey'].map((field) => `s3.${field}`),
  ...['krb5ConfigMap', 'principal', 'keytab'].map((field) => `kerberos.${field}`),
];

function fieldsWith(path: string[], value: unknown): Fields {
  const fields = {};
  objectAt(fields, path.slice(0, -1))[path.at(-1) as string] = value;
  return fields;
}

/** Asked of the renderer, so that the two directions cannot drift apart. */
const FIELD_BY_KEY = new Map(
  PLAIN_FIELDS.map((field) => field.split('.')).flatMap((path) =>
    [...typedSettings(fieldsWith(path, 'x') as SparkOptions).keys()].map((key) => [key, path] as const),
  ),
);

const MAPS: [prefix: string, path: string[]][] = [
  [SHARED_NODE_SELECTOR, ['nodeSelector']],
  ...ROLES.flatMap((role): typeof MAPS => [
    [ENV_PREFIX[role], [role, 'env']],
    [`${K8S}.${role}.secretKeyRef.`, [role, 'env']],
    [`${K8S}.${role}.label.`, [role, 'labels']],
    [`${K8S}.${role}.annotation.`, [role, 'annotations']],
    [`${K8S}.${role}.node.selector.`, [role, 'nodeSelector']],
  ]),
];

/** A run fixes these before it knows its params, or checks them against files. */
const PINNED = ['image', 'namespace', 'serviceAccount', 'podTemplate', 'keytab', 'principal', ...LISTS];

const VOLUME_KEY =
  /^(spark\.kubernetes\.(driver|executor)\.volumes\.(\w+)\.([a-z\d-]+)\.)(mount|options)\.([a-zA-Z]+)$/;

const fits = (path: string[], value: unknown): boolean => sparkOptionsSchema.safeParse(fieldsWith(path, value)).success;

/** Moves each setting that a typed field says as well out of `conf`. */
export function liftSettings(job: ImportedJob, placeholders: Placeholders): void {
  const { conf, fields, notes } = job;
  liftExecutors(job);
  liftVolumes(job);
  for (const [key, value] of conf) {
    const map = MAPS.find(([prefix]) => key.startsWith(prefix));
    const path = map ? [...map[1], key.slice(map[0].length)] : FIELD_BY_KEY.get(key);
    if (!path) continue;
    const field = path.at(-1) as string;
    const parent = objectAt(fields, path.slice(0, -1));
    if (map && Object.hasOwn(parent, field)) {
      notes.push({ text: `Left out: ${key}, because the ${path[0]}'s own env sets ${field} after it.` });
      conf.delete(key);
      continue;
    }
    const isPinned = !map && PINNED.includes(field);
    const mayLift = (text: string) =>
      isPinned ? !placeholders.needsRun(text) || !LISTS.includes(field) : !hasMarks(text);
    const typed =
      value instanceof Call ? liftedCall(path, value) : mayLift(key + value) ? lifted(key, path, value) : undefined;
    if (typed === undefined || Object.hasOwn(parent, field) || field === '__proto__') continue;
    parent[field] = typed;
    conf.delete(key);
  }
  // A role's env is fixed, and conf can depend on the run.
  for (const role of ROLES) {
    const env = objectAt(fields, [role, 'env']);
    for (const [name, value] of Object.entries(env)) {
      if (typeof value !== 'string' || !hasMarks(value)) continue;
      conf.set(ENV_PREFIX[role] + name, value);
      delete env[name];
    }
  }
  shareBetweenRoles(fields);
}

const liftedCall = (path: string[], call: Call): Call | undefined =>
  fits(path, call.name === 'env' ? { env: 'x' } : { secret: 'x', key: 'x' }) ? call : undefined;

function lifted(key: string, path: string[], value: string): unknown {
  const field = path.at(-1) as string;
  if (key.includes('.secretKeyRef.'))
    return /^[^:]+:[^:]+$/.test(value) ? new Call('secret', ...value.split(':')) : undefined;
  if (path.length === 1 && LISTS.includes(field)) return splitList(value);
  // Spark reads a bare size as MiB, and `4gb` as `4g`.
  const size = value.replace(/^(\d+)(?:([kmgt])i?b?)?$/i, (_, amount, unit = 'm') => amount + unit.toLowerCase());
  const scalar = /^(true|false)$/.test(value)
    ? value === 'true'
    : String(Number(value)) === value
      ? Number(value)
      : value;
  const isText = path.length === 3 || path[0] === 'nodeSelector';
  const forms = isText ? [value] : /memory(Overhead)?$/i.test(field) ? [size] : [scalar, value];
  return forms.find((form) => fits(path, form));
}

function liftExecutors({ conf, fields }: ImportedJob): void {
  const fixed = 'spark.executor.instances';
  const countAt = (key: string) => (conf.has(key) ? Number(/^\d+$/.exec(String(conf.get(key)))?.[0]) : undefined);
  const keys = ['minExecutors', 'maxExecutors', 'initialExecutors'].map((name) => `${DYNAMIC}.${name}`);
  const switches = [`${DYNAMIC}.enabled`, `${DYNAMIC}.shuffleTracking.enabled`];
  const [min, max, initial, instances] = [...keys, fixed].map(countAt);
  if ([min, max, initial, instances].some(Number.isNaN)) return;
  const [isDynamic, tracks] = switches.map((key) => conf.get(key));
  const executor = objectAt(fields, ['executor']);
  if (isDynamic === 'true' && (tracks ?? 'true') === 'true') {
    // Spark starts with the larger of the two.
    executor.instances = {
      min,
      max,
      initial: instances === undefined ? initial : Math.max(instances, initial ?? 0, min ?? 0),
    };
    for (const key of [...keys, ...switches, fixed]) conf.delete(key);
  } else if (instances !== undefined && (isDynamic ?? 'false') === 'false') {
    executor.instances = instances;
    conf.delete(fixed);
  }
}

/** A volume moves as a whole or not at all. */
function liftVolumes({ conf, fields }: ImportedJob): void {
  const settings = [...conf].flatMap(([key, value]) => {
    const [, prefix = '', role = '', type = '', name = '', group, option = ''] = VOLUME_KEY.exec(key) ?? [];
    const path = group === 'options' ? [type, option] : [group === 'mount' && option === 'path' ? 'mountPath' : option];
    return prefix ? [{ key, value, prefix, role, type, name, path }] : [];
  });
  for (const { prefix, role, type, name } of new Map(settings.map((one) => [one.prefix, one])).values()) {
    const own = settings.filter((one) => one.prefix === prefix);
    const volume: Fields = { mountPath: undefined, [type]: {} };
    for (const { path, value } of own) {
      const isSwitch = path[0] === 'readOnly' && /^(true|false)$/.test(String(value));
      objectAt(volume, path.slice(0, -1))[path.at(-1) as string] = isSwitch ? value === 'true' : value;
    }
    const isWhole = own.length === [...conf.keys()].filter((key) => key.startsWith(prefix)).length;
    if (!isWhole || textsOf([name, volume]).some(hasMarks) || !fits([role, 'volumes', name], volume)) continue;
    objectAt(fields, [role, 'volumes'])[name] = volume;
    for (const { key } of own) conf.delete(key);
  }
}

/** What the driver and the executors both say is said once. */
function shareBetweenRoles(fields: Fields): void {
  const [driver, executor] = ROLES.map((role) => objectAt(fields, [role])) as [Fields, Fields];
  if (executor.serviceAccount === fields.serviceAccount) delete executor.serviceAccount;
  for (const role of [driver, executor]) if (role.image === fields.image) delete role.image;
  for (const field of [...Object.keys(sharedPodFields), 'image']) {
    if (
      fields[field] !== undefined ||
      driver[field] === undefined ||
      !isDeepStrictEqual(driver[field], executor[field])
    )
      continue;
    fields[field] = driver[field];
    delete driver[field];
    delete executor[field];
  }
}
