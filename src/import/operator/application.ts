import { SparkdagError } from '../../problems.ts';
import { FILE_LISTS, ROLES, type Role } from '../../spark/keys.ts';
import { claimName, compact, type Fields, type ImportedJob, NEVER_RESTARTED, type Note } from '../imported.ts';
import type { Placeholders } from '../placeholders.ts';
import { dropIdleKeys } from '../spark-submit.ts';
import { podFieldsOf } from './pod.ts';
import type { Metadata, Spec } from './schema.ts';

type Setting = [field: string, key: string, value: string | undefined];

const DEPENDENCIES = {
  ...FILE_LISTS,
  packages: 'spark.jars.packages',
  excludePackages: 'spark.jars.excludes',
  repositories: 'spark.jars.repositories',
} as const;

/** The job that the operator would have submitted, and that its webhook would then have changed. */
export function jobOf(metadata: Metadata, spec: Spec, placeholders: Placeholders): ImportedJob {
  // Templates put a date or a count in the name only to keep it unique, which no DAG needs.
  const name = claimName(metadata.name ?? metadata.generateName ?? '', new Set());
  const notes: Note[] = [];
  if (!spec.mainApplicationFile && !spec.mainClass) {
    throw new SparkdagError(`${name} names nothing to run. Give it a mainApplicationFile.`);
  }
  if (spec.mode && spec.mode !== 'cluster') notes.push({ text: `The mode was ${spec.mode}. Here it is cluster.` });
  if (spec.pythonVersion && spec.pythonVersion !== '3') {
    notes.push({ text: `Not carried over: pythonVersion ${spec.pythonVersion}. Spark runs Python 3 alone.` });
  }
  if (spec.sparkConfigMap) {
    notes.push({
      text: `Not carried over: sparkConfigMap ${spec.sparkConfigMap}. Put its settings in conf, and name its other files in confFiles.`,
    });
  }
  if (spec.batchScheduler) {
    notes.push({
      text: `The pods go to the scheduler ${spec.batchScheduler}, but not as a gang: no PodGroup is made.`,
    });
  }
  if (metadata.annotations) {
    notes.push({
      text: 'Not carried over: metadata.annotations, which were on the SparkApplication and not its pods.',
    });
  }
  const mounted = new Set<string>();
  const pods = ROLES.map((role) => [role, podFieldsOf(role, spec, { mounted, notes, placeholders })]);
  for (const volume of spec.volumes ?? []) {
    if (!mounted.has(volume.name)) notes.push({ text: `Left out: the volume ${volume.name}, which nothing mounts.` });
  }
  return {
    name,
    after: [],
    conf: confOf({ ...metadata, name }, spec, notes),
    fields: {
      main: spec.mainApplicationFile ?? 'spark-internal',
      class: spec.mainClass,
      args: spec.arguments,
      proxyUser: spec.proxyUser,
      sparkVersion: spec.sparkVersion,
      ...Object.fromEntries(pods),
      restart: restartOf(spec, notes, placeholders),
    },
    notes,
  };
}

/** The operator passes some fields before sparkConf and the rest after it, and the last value wins. */
function confOf(metadata: Metadata, spec: Spec, notes: Note[]): Map<string, string> {
  const conf = new Map<string, string>();
  const setBy = new Map<string, string>();
  const settings: Setting[] = [
    ['metadata.namespace', 'spark.kubernetes.namespace', metadata.namespace],
    ['imagePullPolicy', 'spark.kubernetes.container.image.pullPolicy', spec.imagePullPolicy],
    ['imagePullSecrets', 'spark.kubernetes.container.image.pullSecrets', spec.imagePullSecrets?.join(',') || undefined],
    ['memoryOverheadFactor', 'spark.kubernetes.memoryOverheadFactor', spec.memoryOverheadFactor],
    ...each('sparkConf', '', spec.sparkConf),
    ...each('hadoopConf', 'spark.hadoop.', spec.hadoopConf),
    ['metadata.name', 'spark.app.name', metadata.name],
    ['image', 'spark.kubernetes.container.image', spec.image],
    ['hadoopConfigMap', 'spark.kubernetes.hadoop.configMapName', spec.hadoopConfigMap],
    ['batchScheduler', 'spark.kubernetes.scheduler.name', spec.batchScheduler],
    ...Object.entries(DEPENDENCIES).map(
      ([field, key]): Setting => [`deps.${field}`, key, spec.deps?.[field as 'jars']?.join(',') || undefined],
    ),
    ...each('nodeSelector', 'spark.kubernetes.node.selector.', spec.nodeSelector),
    ...ROLES.flatMap((role) => roleSettings(role, spec, metadata)),
    ...allocationSettings(spec),
  ];
  for (const [field, key, value] of settings) {
    if (value === undefined) continue;
    const earlier = conf.get(key);
    if (earlier !== undefined && earlier !== value && setBy.get(key) !== 'metadata.labels') {
      // Anything but an amount might hold a credential.
      const shown = /^\d{1,5}(\.\d+)?[a-z]{0,2}$/i.test(earlier) ? ` (${earlier})` : '';
      notes.push({
        text: `${field} and ${setBy.get(key)}${shown} disagree on ${key}. As in the operator, ${field} wins.`,
      });
    }
    conf.set(key, value);
    setBy.set(key, field);
  }
  // The operator asks for one executor where Spark would ask for two.
  if (!conf.has('spark.executor.instances') && conf.get('spark.dynamicAllocation.enabled') !== 'true') {
    conf.set('spark.executor.instances', '1');
  }
  notes.push(...dropIdleKeys(conf).map((text) => ({ text })));
  return conf;
}

const each = (field: string, prefix: string, values: Record<string, string> = {}): Setting[] =>
  Object.entries(values).map(([key, value]) => [field, prefix + key, value]);

function roleSettings(role: Role, spec: Spec, { labels = {} }: Metadata): Setting[] {
  const pod: Spec['driver'] & Spec['executor'] = spec[role] ?? {};
  const own = `spark.kubernetes.${role}`;
  const keys = {
    image: `${own}.container.image`,
    cores: `spark.${role}.cores`,
    coreRequest: `${own}.request.cores`,
    coreLimit: `${own}.limit.cores`,
    memory: `spark.${role}.memory`,
    memoryOverhead: `spark.${role}.memoryOverhead`,
    javaOptions: `spark.${role}.extraJavaOptions`,
    serviceAccount: `spark.kubernetes.authenticate.${role}.serviceAccountName`,
    kubernetesMaster: `${own}.master`,
    instances: 'spark.executor.instances',
    deleteOnTermination: `${own}.deleteOnTermination`,
  };
  const inherited = Object.entries(labels).filter(([key]) => !key.startsWith('kueue.x-k8s.io/'));
  const references = Object.entries(pod.envSecretKeyRefs ?? {}).map(([name, ref]) => [name, `${ref.name}:${ref.key}`]);
  return [
    ['image', keys.image, spec.sparkConf?.[keys.image] && spec.image],
    ...Object.entries(keys).map(([field, key]): Setting => [`${role}.${field}`, key, pod[field as keyof typeof keys]]),
    ...each('metadata.labels', `${own}.label.`, Object.fromEntries(inherited)),
    ...each(`${role}.labels`, `${own}.label.`, pod.labels),
    ...each(`${role}.annotations`, `${own}.annotation.`, pod.annotations),
    ...each(`${role}.serviceLabels`, `${own}.service.label.`, pod.serviceLabels),
    ...each(`${role}.serviceAnnotations`, `${own}.service.annotation.`, pod.serviceAnnotations),
    ...each(`${role}.nodeSelector`, `${own}.node.selector.`, pod.nodeSelector),
    ...each(`${role}.envVars`, role === 'driver' ? `${own}Env.` : 'spark.executorEnv.', pod.envVars),
    ...each(`${role}.envSecretKeyRefs`, `${own}.secretKeyRef.`, Object.fromEntries(references)),
    [`${role}.schedulerName`, `${own}.scheduler.name`, spec.batchScheduler ? undefined : pod.schedulerName],
  ];
}

function allocationSettings({ dynamicAllocation }: Spec): Setting[] {
  if (!dynamicAllocation?.enabled) return [];
  const { enabled, shuffleTrackingEnabled = 'true', shuffleTrackingTimeout, ...bounds } = dynamicAllocation;
  return each('dynamicAllocation', 'spark.dynamicAllocation.', {
    enabled: 'true',
    ...bounds,
    'shuffleTracking.enabled': shuffleTrackingEnabled,
    ...(shuffleTrackingTimeout && { 'shuffleTracking.timeout': shuffleTrackingTimeout }),
  } as Record<string, string>);
}

function restartOf(
  { restartPolicy = {} }: Spec,
  notes: Note[],
  placeholders: Placeholders,
): Fields | string | undefined {
  const note = (text: string) => notes.push({ at: 'restart', text });
  const { type = 'Never', onFailureRetries = '0', onFailureRetryInterval = '5', ...onSubmission } = restartPolicy;
  const count = (text: string, otherwise: number) => {
    const sample = placeholders.sample(text);
    if (/^\d+$/.test(sample)) return Number(sample);
    note(`"${sample}" in restartPolicy is no number, so ${otherwise} stands in for it.`);
    return otherwise;
  };
  const retries = type === 'OnFailure' ? count(onFailureRetries, 0) : 0;
  if (type !== 'Always' && retries === 0) {
    note(
      `The operator never ran it again (${type === 'Never' ? 'its policy was Never' : 'OnFailure with no onFailureRetries'}). ${NEVER_RESTARTED}`,
    );
    return 'never';
  }
  note('The pause doubles, where the operator added to it. An attempt lost with its node has a budget of its own.');
  if (compact(onSubmission)) note('onSubmissionFailure settings are left out: creating the pod is retried anyway.');
  const backoff = { initial: `${count(onFailureRetryInterval, 5)}s` };
  return type === 'Always' ? { mode: 'always', backoff } : { maxFailures: Math.min(retries + 1, 1000), backoff };
}
