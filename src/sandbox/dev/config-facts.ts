import { createRequire } from 'node:module';
import type { Project } from '../../config/project.ts';
import type { SparkOptions } from '../../spark/options.ts';

/** What the sandbox needs to know of a config. */
export interface ConfigFacts {
  dags: string[];
  namespaces: string[];
  serviceAccounts: string[];
  images: string[];
  /** The JSON files that loading it imported. */
  imports: string[];
}

const distinct = (names: (string | null | undefined)[]) => [...new Set(names.flatMap((name) => name || []))];

export function factsOf(project: Project): ConfigFacts {
  const { clusters = {}, defaults } = project.config;
  const valid = [...project.dags, ...project.jobs].filter((dag) => project.isValid(dag));
  const levels = [
    defaults,
    ...Object.values(clusters),
    ...valid.flatMap((dag) => [dag.options.defaults, ...dag.stages.map(({ options }) => options)]),
  ] as (SparkOptions | undefined)[];
  return {
    dags: project.dags.filter((dag) => project.isValid(dag)).map(({ name }) => name),
    namespaces: distinct(['default', ...levels.map((level) => level?.namespace)]),
    serviceAccounts: distinct(levels.flatMap((level) => [level?.serviceAccount, level?.executor?.serviceAccount])),
    images: distinct(levels.map((level) => level?.image)),
    imports: Object.keys(createRequire(import.meta.url).cache).filter((file) => file.endsWith('.json')),
  };
}
