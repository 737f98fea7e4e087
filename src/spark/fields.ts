import { z } from 'zod';
import { envRefSchema, secretRefSchema } from '../references.ts';
import { cpuProblem, quantityProblem, sparkSizeProblem } from './sizes.ts';

/** Refuses what `problem` finds fault with, in its words. */
const judgedBy =
  (problem: (text: string) => string | undefined) =>
  (value: string | number, context: z.RefinementCtx): void => {
    const message = problem(String(value));
    if (message) context.addIssue({ code: 'custom', message });
  };

export const text = z.string().min(1);
export const sparkSize = z.string("Write a size with its unit, such as '4g'.").superRefine(judgedBy(sparkSizeProblem));
export const quantity = z.string("Write a size with its unit, such as '4Gi'.").superRefine(judgedBy(quantityProblem));
export const cpu = z.union([z.string(), z.number()]).superRefine(judgedBy(cpuProblem));

const scalar = z.union([z.string(), z.number(), z.boolean()]);
export const setting = z.union(
  [z.string(), z.number(), z.boolean(), secretRefSchema, envRefSchema],
  'Write text, a number, a boolean, secret(name, key) or env(name).',
);
export type Setting = z.infer<typeof setting>;

/** A map whose entries a lower level can unset one by one. */
export const mapOf = <Value extends z.ZodType>(value: Value) => z.record(text, value.nullish()).nullish();

/** A part of a pod, as in Kubernetes' own API. The API server judges its fields. */
const kubernetesObject = z.custom<object>(
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
  'Write an object, as in a Kubernetes manifest.',
);
const containers = z.array(z.looseObject({ name: text, image: text }));

const volume = z.strictObject({
  /** Where the main container sees it. */
  mountPath: text.nullish(),
  /** Default: false. */
  readOnly: z.boolean().nullish(),
  /** A folder or file in the volume to mount. Default: all of it. */
  subPath: text.nullish(),
  /** Space that lasts as long as the pod. Default: on the node's disk, with no limit. */
  emptyDir: z.strictObject({ medium: z.literal('Memory').nullish(), sizeLimit: quantity.nullish() }).nullish(),
  /** A path on the node. */
  hostPath: z.strictObject({ path: text }).nullish(),
  /** An NFS export. */
  nfs: z.strictObject({ server: text, path: text }).nullish(),
  /** With `claimName: 'OnDemand'`, a class and a size, each pod gets a claim of its own. */
  persistentVolumeClaim: z
    .strictObject({ claimName: text, storageClass: text.nullish(), sizeLimit: quantity.nullish() })
    .nullish(),
  /** As in a Kubernetes volume. */
  configMap: z.looseObject({ name: text }).nullish(),
  /** As in a Kubernetes volume. */
  secret: z.looseObject({ secretName: text }).nullish(),
});
export type Volume = z.infer<typeof volume>;

/** What a job can say once for all of its pods. */
export const sharedPodFields = {
  /** Environment variables. `secret()` and `env()` values, and literals under a sensitive name, come from a Secret. */
  env: mapOf(setting),
  /** Kubernetes labels. Default: only Spark's and sparkdag's own. */
  labels: mapOf(scalar),
  /** Kubernetes annotations. Default: only sparkdag's own. */
  annotations: mapOf(scalar),
  /** Labels that the node must have. Default: none. */
  nodeSelector: mapOf(scalar),
  /** Kubernetes tolerations. Those that `placement` needs are added. */
  tolerations: z.array(kubernetesObject).nullish(),
  /** A Kubernetes affinity. It holds together with `placement`. */
  affinity: kubernetesObject.nullish(),
  /** The name of a PriorityClass. Default: the cluster's. */
  priorityClassName: text.nullish(),
  /** Default: Kubernetes' own scheduler. */
  schedulerName: text.nullish(),
  /** The pod's Kubernetes security context. */
  securityContext: kubernetesObject.nullish(),
  /** Volumes by name, each with a `mountPath` and one source. */
  volumes: mapOf(volume),
};

/** What belongs to one kind of pod: the driver, the executors, or a container stage. */
export const podFields = {
  ...sharedPodFields,
  /**
   * Which nodes it runs on. Default: `prefer-on-demand` for a driver or a container, `any` for executors. Executors on
   * spot nodes hand over their data before they stop.
   */
  placement: z.enum(['spot', 'prefer-spot', 'on-demand', 'prefer-on-demand', 'any']).nullish(),
  /** The most CPU that it may use, such as `2` or `'1500m'`. Default: no limit. */
  cpuLimit: cpu.nullish(),
  /** How many GPUs each pod gets. Default: none. */
  gpus: z.int().positive().nullish(),
  /** Kubernetes containers that run beside the main one. The main one alone decides the outcome. */
  sidecars: containers.nullish(),
  /** Kubernetes containers that run before the main one. */
  initContainers: containers.nullish(),
  /** A Pod to start from, or the path of its YAML file. Its first container is the main one. */
  podTemplate: z.union([text, kubernetesObject], 'Write a Pod as an object, or the path of its YAML file.').nullish(),
};
export type PodOptions = z.infer<z.ZodObject<typeof podFields>>;

/** What Spark jobs and container stages have in common. */
export const jobFields = {
  /** The container image. A run keeps the image that it started with. */
  image: text.nullish(),
  /** Default: `IfNotPresent`. */
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).nullish(),
  /** Names of Secrets with registry credentials. */
  imagePullSecrets: z.array(text).nullish(),
  /** Default: the cluster's namespace. */
  namespace: text.nullish(),
  /** The pods' service account. A driver's must be allowed to create pods. Default: the namespace's `default`. */
  serviceAccount: text.nullish(),
  /** The job's arguments. They reach it unchanged. */
  args: z.array(z.string()).nullish(),
  /** Lets Kubernetes replace `$(NAME)` in `args` and `env` with the pod's variable of that name. Default: false. */
  expandVariables: z.boolean().nullish(),
  /** An IANA zone for `TZ` and Spark SQL, or `'image'` to leave both as the image has them. Default: the DAG's. */
  timeZone: text.nullish(),
  /** Sets each CPU limit to its request, for the Guaranteed QoS class. Default: false. */
  guaranteed: z.boolean().nullish(),
  /** Sets what the `restricted` Pod Security level asks for, on every container. Default: false. */
  restricted: z.boolean().nullish(),
  /** Base64 contents by path, used in place of the files that the job names. `sparkdag submit` fills this in. */
  inlineFiles: mapOf(z.base64()),
};
