import { z } from 'zod';
import type { Fields } from '../imported.ts';

// The fields of Kubeflow's v1beta2 types that are carried over. Any scalar is read as text, since it may be a placeholder.
const text = z
  .union([z.string(), z.number(), z.boolean()], 'expected one value, or "" for an empty one')
  .transform(String);
const flag = z.union([z.boolean(), z.stringbool()], 'expected true or false');
const texts = z.array(text);
const textMap = z.record(z.string(), text);
const object = z.custom<Fields>((value) => typeof value === 'object' && !Array.isArray(value), 'expected a mapping');
const named = z.array(z.looseObject({ name: text }));
const optional = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();

const podShape = {
  template: z.looseObject({
    metadata: object.optional(),
    spec: z.looseObject({ containers: named.optional(), volumes: named.optional() }).optional(),
  }),
  cores: text,
  coreRequest: text,
  coreLimit: text,
  memory: text,
  memoryOverhead: text,
  gpu: z.strictObject({ name: text, quantity: text }),
  image: text,
  javaOptions: text,
  serviceAccount: text,
  configMaps: z.array(z.strictObject({ name: text, path: text })),
  secrets: z.array(z.strictObject({ name: text, path: text, secretType: text.optional() })),
  env: z.array(z.strictObject({ name: text, value: text.optional(), valueFrom: object.optional() })),
  envVars: textMap,
  envFrom: z.array(object),
  envSecretKeyRefs: z.record(z.string(), z.strictObject({ name: text, key: text })),
  labels: textMap,
  annotations: textMap,
  volumeMounts: named,
  affinity: object,
  tolerations: z.array(object),
  podSecurityContext: object,
  securityContext: object,
  schedulerName: text,
  priorityClassName: text,
  sidecars: named,
  initContainers: named,
  hostNetwork: flag,
  nodeSelector: textMap,
  dnsConfig: object,
  terminationGracePeriodSeconds: z.coerce.number(),
  hostAliases: z.array(object),
  shareProcessNamespace: flag,
  lifecycle: object,
  ports: z.array(object),
};
export type PodSpec = Partial<z.output<z.ZodObject<typeof podShape>>>;

const specSchema = optional({
  type: text,
  sparkVersion: text,
  pythonVersion: text,
  mode: text,
  proxyUser: text,
  image: text,
  imagePullPolicy: text,
  imagePullSecrets: z.array(z.union([text, z.object({ name: text }).transform(({ name }) => name)])),
  mainClass: text,
  mainApplicationFile: text,
  arguments: texts,
  sparkConf: textMap,
  hadoopConf: textMap,
  hadoopConfigMap: text,
  sparkConfigMap: text,
  volumes: named,
  nodeSelector: textMap,
  memoryOverheadFactor: text,
  batchScheduler: text,
  driver: optional({ ...podShape, kubernetesMaster: text, serviceAnnotations: textMap, serviceLabels: textMap }),
  executor: optional({ ...podShape, instances: text, deleteOnTermination: text }),
  deps: optional({
    jars: texts,
    files: texts,
    pyFiles: texts,
    archives: texts,
    packages: texts,
    excludePackages: texts,
    repositories: texts,
  }),
  restartPolicy: optional({
    type: z.enum(['Never', 'OnFailure', 'Always']),
    onFailureRetries: text,
    onFailureRetryInterval: text,
    onSubmissionFailureRetries: text,
    onSubmissionFailureRetryInterval: text,
  }),
  dynamicAllocation: optional({
    enabled: flag,
    initialExecutors: text,
    minExecutors: text,
    maxExecutors: text,
    shuffleTrackingEnabled: text,
    shuffleTrackingTimeout: text,
  }),
});
export type Spec = z.output<typeof specSchema>;

// The rest of the metadata, and the status, describe the old object and not the job.
const metadata = z
  .object({ name: text, generateName: text, namespace: text, labels: textMap, annotations: object })
  .partial()
  .default({});
export type Metadata = z.output<typeof metadata>;

export const applicationSchema = z.object({ metadata, spec: specSchema });

export const scheduledSchema = z.object({
  metadata,
  spec: z.strictObject({
    schedule: text,
    timeZone: text.optional(),
    suspend: flag.optional(),
    concurrencyPolicy: text.optional(),
    template: specSchema,
  }),
});

const KEPT =
  "A pod that succeeded is deleted at once, and the config's keep.failedPods says how long a failed one stays.";
const HISTORY = "Runs are kept for as long as the Temporal namespace's retention says.";
const UI = 'uiIngress publishes the Spark UI.';
const RETRIES = 'The operator does not read it either: only restartPolicy counts.';

/** What to do about the operator's other fields. */
export const ADVICE = new Map([
  ['timeToLiveSeconds', KEPT],
  ['successfulRunHistoryLimit', HISTORY],
  ['failedRunHistoryLimit', HISTORY],
  ['sparkUIOptions', UI],
  ['driverIngressOptions', UI],
  ['failureRetries', RETRIES],
  ['retryInterval', RETRIES],
  ['suspend', 'The job runs only when its DAG is started.'],
  ['podName', "The driver's name comes from its stage, which is what keeps a second one from starting."],
  ['memoryLimit', 'The limit is the memory plus its overhead, so raise memoryOverhead if the pod needs more.'],
  ['monitoring', "`prometheus: true` serves Spark's own metrics with no JMX agent, under other metric names."],
  ['batchSchedulerOptions', 'No PodGroup is made. Name the queue in annotations, or limit jobs with a pool.'],
  ['driverPodDisruptionBudget', 'The driver tells autoscalers not to evict it, but a drain still can.'],
]);
