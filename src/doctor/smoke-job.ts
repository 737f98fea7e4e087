import type { Project } from '../config/project.ts';
import { sparkLevels } from '../dag/levels.ts';
import type { SubmittedJob } from '../import/submitted-job.ts';
import { toBase64 } from '../spark/draft.ts';
import { resolveJob } from '../spark/job.ts';
import type { SparkOptions } from '../spark/options.ts';
import { hasNetworkPolicy } from '../spark/steps/network.ts';
import { podStages } from './workloads.ts';

const OFFICIAL_IMAGE = { image: 'apache/spark:4.3.0', sparkVersion: '4.3.0' };
const MAIN = 'smoke.py';

/** The pause leaves time to evict the driver while it still has work to do. */
const SCRIPT = `import time
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
assert spark.sparkContext.parallelize(range(1000), 2).sum() == 499500
time.sleep(5)
spark.stop()
`;

/** The fields that decide where a pod may run and as whom. Volumes, variables and sizes are left behind. */
const PLACING =
  /^(placement|serviceAccount|labels|annotations|nodeSelector|tolerations|affinity|priorityClassName|schedulerName|securityContext|restricted|guaranteed|cpuLimit)$/;
const PLACING_KEYS =
  /^spark\.kubernetes\.(namespace$|container\.image\.pull|authenticate\.\w+\.serviceAccountName$|(\w+\.)?node\.selector\.)/;
const IMAGE_KEYS = /^spark\.kubernetes\.(\w+\.)?container\.image$/;

const matching = (fields: object | null | undefined, ...patterns: RegExp[]) =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([name]) => patterns.some((pattern) => pattern.test(name))));

/** A small PySpark job that runs where the project's first PySpark stage does, or else its first Spark stage. */
export function smokeJob(project: Project): { job: SubmittedJob; cluster: string } {
  const { config } = project;
  const stages = podStages(project)
    .filter(({ stage }) => stage.kind === 'spark')
    .map(({ dag, stage, cluster }) => ({ cluster, model: resolveJob(sparkLevels(config, dag, stage)) }));
  const fallback = { cluster: config.defaults?.cluster ?? 'default', model: resolveJob([config.defaults ?? {}]) };
  const { cluster, model } = stages.find((each) => each.model.language === 'python') ?? stages[0] ?? fallback;
  // An image for JVM jobs may have no Python.
  const hasPython = stages.length > 0 && model.language === 'python';
  const options: SparkOptions = {
    ...matching(model.options, PLACING),
    ...(hasPython ? { sparkVersion: model.sparkVersion } : OFFICIAL_IMAGE),
    // The worker may be allowed only what the project's own jobs need.
    networkPolicy: stages.length > 0 ? hasNetworkPolicy(model) : model.options.networkPolicy,
    conf: matching(Object.fromEntries(model.conf), PLACING_KEYS, ...(hasPython ? [IMAGE_KEYS] : [])),
    main: MAIN,
    inlineFiles: { [MAIN]: toBase64(SCRIPT) },
    driver: { ...matching(model.options.driver, PLACING), memory: '512m' },
    executor: { ...matching(model.options.executor, PLACING), memory: '512m', instances: 1 },
  };
  const policy = {
    restart: { mode: 'on-failure', maxFailures: 1, backoff: { initial: '1s' } },
    timeouts: { stage: '15m' },
  } as const;
  return { cluster, job: { name: 'doctor-smoke', options: { ...options, ...policy } } };
}
