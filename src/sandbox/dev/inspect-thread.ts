import { createRequire } from 'node:module';
import { parentPort, workerData } from 'node:worker_threads';
import { loadProject } from '../../config/load.ts';
import type { SparkOptions } from '../../spark/options.ts';

/** What the sandbox needs to know of a config. */
export interface ConfigFacts {
  dags: string[];
  namespaces: string[];
  serviceAccounts: string[];
  images: string[];
  /** The files that loading it imported. */
  imports: string[];
}

const project = await loadProject(workerData as string);
const { clusters = {}, defaults } = project.config;
const valid = [...project.dags, ...project.jobs].filter((dag) => project.isValid(dag));
const levels = [
  defaults,
  ...Object.values(clusters),
  ...valid.flatMap((dag) => [dag.options.defaults, ...dag.stages.map(({ options }) => options)]),
] as (SparkOptions | undefined)[];
const distinct = (names: (string | null | undefined)[]) => [...new Set(names.flatMap((name) => name || []))];

parentPort?.postMessage({
  dags: project.dags.filter((dag) => project.isValid(dag)).map(({ name }) => name),
  namespaces: distinct(['default', ...levels.map((level) => level?.namespace)]),
  serviceAccounts: distinct(levels.flatMap((level) => [level?.serviceAccount, level?.executor?.serviceAccount])),
  images: distinct(levels.map((level) => level?.image)),
  imports: Object.keys(createRequire(import.meta.url).cache),
} satisfies ConfigFacts);
