import { mergeLevels } from '../merge.ts';
import { Conf } from './conf.ts';
import { type PodOptions, podFields, sharedPodFields } from './fields.ts';
import { DYNAMIC, IMAGE, K8S, type Role } from './keys.ts';
import type { ContainerOptions, SparkOptions } from './options.ts';
import { type TypedSetting, typedSettings } from './typed-settings.ts';

/** A job with its levels merged, and its typed fields turned into Spark's keys. */
export interface Job {
  options: SparkOptions;
  conf: Conf;
  /** The typed field that set each key. The other keys were written in `conf`. */
  fields: Map<string, string>;
  sparkVersion: string;
  language: 'java' | 'python' | 'r';
}

const DEFAULT_VERSION = '3.5';
const VERSION_IN_TAG = /(?:^v?|spark[-_.]?v?)((?:3\.[3-9]|4\.\d)(?:\.\d+)?)(?!\d)/i;

// Levels are immutable, and thousands of stages share the same few.
const settingsByLevel = new WeakMap<SparkOptions, Map<string, TypedSetting>>();

export function settingsOf(level: SparkOptions): Map<string, TypedSetting> {
  const settings = settingsByLevel.get(level) ?? typedSettings(level);
  settingsByLevel.set(level, settings);
  return settings;
}

export const tagOf = (image: string | undefined): string | undefined => /^[^@]*:([^:/@]+)(@|$)/.exec(image ?? '')?.[1];

export const versionInTag = (image: string | undefined): string | undefined =>
  VERSION_IN_TAG.exec(tagOf(image) ?? '')?.[1];

export const imageOf = (conf: Conf, role: Role): string | undefined =>
  conf.text(`${K8S}.${role}.container.image`) ?? conf.text(IMAGE);

export function isAtLeast({ sparkVersion }: Job, major: number, minor = 0): boolean {
  const [itsMajor = 0, itsMinor = 0] = sparkVersion.split('.').map((part) => Number.parseInt(part, 10));
  return itsMajor > major || (itsMajor === major && itsMinor >= minor);
}

function languageOf(main: string): Job['language'] {
  if (main.endsWith('.py')) return 'python';
  return /\.r$/i.test(main) ? 'r' : 'java';
}

/** For each key, the lowest level that mentions it decides whether the typed field or `conf` counts. */
function mergeSettings(levels: SparkOptions[], options: SparkOptions): Pick<Job, 'conf' | 'fields'> {
  const lastWritten = new Set<string>();
  const unset = new Set<string>();
  for (const level of levels) {
    if (level.conf === null) lastWritten.clear();
    for (const key of settingsOf(level).keys()) {
      lastWritten.delete(key);
      unset.delete(key);
    }
    for (const [key, value] of Object.entries(level.conf ?? {})) {
      if (value === undefined) continue;
      lastWritten.add(key);
      if (value === null) unset.add(key);
      else unset.delete(key);
    }
  }
  const conf = Object.assign(new Conf(), { unset });
  const fields = new Map<string, string>();
  for (const [key, { value, path }] of typedSettings(options)) {
    if (value === null || unset.has(key) || lastWritten.has(key)) continue;
    conf.set(key, typeof value === 'object' ? value : String(value));
    fields.set(key, path);
  }
  for (const key of lastWritten) {
    const value = options.conf?.[key];
    if (value !== null && value !== undefined) conf.set(key, typeof value === 'object' ? value : String(value));
  }
  return { conf, fields };
}

export function resolveJob(levels: SparkOptions[], pinnedImage?: string): Job {
  const options: SparkOptions = mergeLevels(levels);
  const { conf, fields } = mergeSettings(levels, options);
  const configuredImage = imageOf(conf, 'driver');
  if (pinnedImage) conf.set(IMAGE, pinnedImage);
  const sparkVersion =
    options.sparkVersion ?? versionInTag(imageOf(conf, 'driver')) ?? versionInTag(configuredImage) ?? DEFAULT_VERSION;
  return { options, conf, fields, sparkVersion, language: languageOf(options.main ?? '') };
}

/** A container stage's pod is built by the same steps as a driver's, so it is described as one. */
export function resolveContainerJob(container: ContainerOptions, pinnedImage?: string): Job {
  const { command, workingDir, cpu, memory, ...common } = container;
  const entries = Object.entries(common);
  const driver = { ...Object.fromEntries(entries.filter(([field]) => field in podFields)), cpuRequest: cpu };
  return resolveJob(
    [{ ...Object.fromEntries(entries.filter(([field]) => !(field in podFields))), driver }],
    pinnedImage,
  );
}

/** A role's pod fields over those for all pods. */
export function podOptionsOf({ options }: Job, role: Role): PodOptions {
  const shared = Object.fromEntries(Object.entries(options).filter(([field]) => field in sharedPodFields));
  return mergeLevels<PodOptions>([shared, options[role] ?? {}]);
}

/** The most executors that the job can have at once, which is Infinity under dynamic allocation with no maximum. */
export const mostExecutors = (conf: Conf): number =>
  conf.flag(`${DYNAMIC}.enabled`)
    ? (conf.number(`${DYNAMIC}.maxExecutors`) ?? Number.POSITIVE_INFINITY)
    : (conf.number('spark.executor.instances') ?? 2);

/** Where the user wrote a key. */
export const pathOf = (job: Job, key: string): string => job.fields.get(key) ?? `conf.${key}`;
