import { isZoneName } from '../../dag/zone.ts';
import type { Problem } from '../../problems.ts';
import { imageOf, type Job, pathOf, podOptionsOf, tagOf } from '../job.ts';
import type { ReadFile } from '../job-files.ts';
import { DNS_LABEL, ENV_PREFIX, IMAGE, IMAGE_ZONE, K8S, NAMESPACE, type Role } from '../keys.ts';
import { containersOf, draftPod, type PodDraft } from '../pod-template.ts';
import { secretSpans } from '../sensitive.ts';
import { quantityProblem } from '../sizes.ts';
import { volumesIn } from '../steps/volumes.ts';
import { CONF_VOLUME_TYPES } from '../typed-settings.ts';
import { type Check, error, trying, warning } from './findings.ts';

const LABEL_VALUE = /^([a-z\d]([\w.-]{0,61}[a-z\d])?)?$/i;
const LABEL_NAME = /^([a-z\d][a-z\d.-]{0,252}\/)?[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;
const RESERVED_LABEL = /^(spark-(app-selector|app-name|role|version|exec-id)$|sparkdag\.io\/)/;
const REQUIRED_OPTIONS: Record<string, string[]> = {
  emptyDir: [],
  hostPath: ['path'],
  nfs: ['server', 'path'],
  persistentVolumeClaim: ['claimName'],
};

const IN_ANNOTATION = 'It holds a credential, and anyone who can list pods can read an annotation. Pass it in env.';

export const checkBasics: Check = function* (job) {
  const { timeZone, args } = job.options;
  if (timeZone && timeZone !== IMAGE_ZONE && !isZoneName(timeZone)) {
    yield error('timeZone', `"${timeZone}" is not a time zone. Use an IANA name, such as Europe/Paris.`);
  }
  const namespace = job.conf.text(NAMESPACE);
  if (namespace !== undefined && !DNS_LABEL.test(namespace)) {
    yield error(pathOf(job, NAMESPACE), `"${namespace}" is not a namespace. Use lower-case letters, digits and "-".`);
  }
  if (args?.some((word) => word.includes('\0'))) {
    yield error('args', 'An argument cannot hold a NUL character. Encode it, as with base64.');
  }
};

function* checkImage(job: Job, role: Role, inTemplate?: string): Iterable<Problem> {
  const image = imageOf(job.conf, role) ?? inTemplate;
  const own = `${K8S}.${role}.container.image`;
  const path = job.conf.has(own) ? pathOf(job, own) : job.conf.has(IMAGE) ? pathOf(job, IMAGE) : 'image';
  if (!image) {
    yield error(path, 'The job has no image. Set image here or in the defaults.');
  } else if (/\s|:\/\//.test(image)) {
    yield error(path, `"${image}" is not an image name. Write it as in registry.example.com/etl:1.2.`);
  } else if (!image.includes('@') && (tagOf(image) ?? 'latest') === 'latest') {
    yield warning(path, `${image} means the latest tag, so the pods of one run can get different code. Pin a version.`);
  }
}

function* checkNames(job: Job, role: Role): Iterable<Problem> {
  const labels = `${K8S}.${role}.label.`;
  const annotations = ['annotation', 'service.annotation'].map((kind) => `${K8S}.${role}.${kind}.`);
  const references = `${K8S}.${role}.secretKeyRef.`;
  for (const [key, value] of job.conf) {
    const fault = (message: string) => error(pathOf(job, key), message);
    if (key.startsWith(ENV_PREFIX[role]) && !/^[a-z_.-][\w.-]*$/i.test(key.slice(ENV_PREFIX[role].length))) {
      yield fault('This is not the name of a variable. Use letters, digits and "_", and start with no digit.');
    }
    if (typeof value !== 'string') continue;
    if (key.startsWith(references) && !/^[^:]+:[^:]+$/.test(value))
      yield fault("Write the Secret's name and key as name:key.");
    if (annotations.some((prefix) => key.startsWith(prefix)) && secretSpans(value).length > 0)
      yield fault(IN_ANNOTATION);
    if (!key.startsWith(labels)) continue;
    const name = key.slice(labels.length);
    if (RESERVED_LABEL.test(name)) yield fault('Spark or sparkdag sets this label. Choose another name.');
    if (!LABEL_NAME.test(name) || !LABEL_VALUE.test(value.replace(/\{\{(APP|EXECUTOR)_ID\}\}/g, 'x'))) {
      yield fault('A label has up to 63 letters, digits, ".", "_" and "-". Use an annotation for other text.');
    }
  }
}

function* checkTypedVolumes(job: Job, role: Role): Iterable<Problem> {
  const sources = [...CONF_VOLUME_TYPES, 'configMap', 'secret'] as const;
  for (const [name, volume] of Object.entries(podOptionsOf(job, role).volumes ?? {})) {
    const path = `${job.options[role]?.volumes?.[name] ? `${role}.` : ''}volumes.${name}`;
    if (!DNS_LABEL.test(name))
      yield error(path, 'The name of a volume has up to 63 lower-case letters, digits and "-".');
    if (!volume?.mountPath || sources.filter((source) => volume[source]).length !== 1) {
      yield error(path, `A volume needs a mountPath and exactly one of ${sources.join(', ')}.`);
    }
  }
}

function* checkConfVolumes(job: Job, role: Role, pod: PodDraft): Iterable<Problem> {
  const taken = new Set(pod.main.volumeMounts?.map(({ mountPath }) => mountPath));
  for (const { type, name, prefix } of volumesIn(job.conf, role)) {
    const settings = job.conf.under(prefix);
    const firstKey = prefix + Object.keys(settings)[0];
    const fault = (message: string) => error(pathOf(job, firstKey), message);
    const { 'mount.path': mountPath, 'options.sizeLimit': size, 'options.claimName': claimName } = settings;
    if (mountPath && taken.has(mountPath)) yield fault(`Two volumes are mounted at ${mountPath}. Move one.`);
    if (mountPath) taken.add(mountPath);
    if (job.options.restricted && ['hostPath', 'nfs'].includes(type)) {
      yield fault(`The restricted Pod Security level forbids ${type} volumes. Use a claim.`);
    }
    if (claimName?.includes('OnDemand') && !(size && settings['options.storageClass'])) {
      yield fault('A claim made on demand needs a storageClass and a sizeLimit.');
    }
    if (job.fields.has(firstKey)) continue;
    const required = REQUIRED_OPTIONS[type]?.map((option) => `options.${option}`);
    const missing = required && ['mount.path', ...required].find((setting) => !(setting in settings));
    if (!required) yield fault(`Spark has keys for ${CONF_VOLUME_TYPES.join(', ')} only. Use the volumes field.`);
    if (missing) yield fault(`The volume ${name} also needs ${prefix}${missing}.`);
    const sizeProblem = size && quantityProblem(size);
    if (sizeProblem) yield error(`conf.${prefix}options.sizeLimit`, sizeProblem);
  }
}

function* checkSpec(job: Job, role: Role, pod: PodDraft): Iterable<Problem> {
  const [, ...others] = containersOf(pod);
  for (const [name, value] of Object.entries(pod.metadata.annotations ?? {})) {
    if (secretSpans(value).length > 0) yield error(`${role}.podTemplate.metadata.annotations.${name}`, IN_ANNOTATION);
  }
  if (role === 'driver' && pod.spec.nodeName) {
    yield error('driver.podTemplate', 'A pod with a nodeName cannot have a scheduling gate. Use a nodeSelector.');
  }
  if (job.options.guaranteed && others.some(({ resources }) => !resources?.limits?.cpu || !resources.limits.memory)) {
    yield warning('guaranteed', 'A pod is Guaranteed only if its other containers have CPU and memory limits too.');
  }
}

/** What can be wrong with one kind of pod. Spark takes no image from a template, but a container stage does. */
export const checkPod = (job: Job, role: Role, read: ReadFile, { isSpark }: { isSpark: boolean }): Problem[] => [
  ...checkNames(job, role),
  ...checkTypedVolumes(job, role),
  ...trying(`${role}.podTemplate`, () => {
    const pod = draftPod(job, role, read);
    return [
      ...checkImage(job, role, isSpark ? undefined : pod.main.image),
      ...checkConfVolumes(job, role, pod),
      ...checkSpec(job, role, pod),
    ];
  }),
];
