import { mergeLevels } from '../merge.ts';
import { formatProblem, type Problem } from '../problems.ts';
import { checkApplication, checkConfFiles, checkFiles, checkKerberos } from './checks/files.ts';
import { type Check, error, warning } from './checks/findings.ts';
import { checkContradictions, checkKeys, checkMode } from './checks/keys.ts';
import { checkBasics, checkPod } from './checks/pods.ts';
import { checkAllocation, checkCpuLimit, checkFormats, checkResources } from './checks/resources.ts';
import { pathOf, resolveContainerJob, resolveJob } from './job.ts';
import { type ReadFile, readerFor } from './job-files.ts';
import { ENV_PREFIX, FILL_IN, ROLES } from './keys.ts';
import type { ContainerOptions, SparkOptions } from './options.ts';
import { isPadded } from './pod-text.ts';
import { isSensitive } from './sensitive.ts';

const checkPods: Check = (job, read) => ROLES.flatMap((role) => checkPod(job, role, read, { isSpark: true }));

const checkIngress: Check = ({ options: { uiIngress } }) =>
  uiIngress && !uiIngress.host ? [error('uiIngress.host', "Set a host, such as '{pod}.spark.example.com'.")] : [];

/** Spark's bin/spark-class drops carriage returns from the driver's command line. */
const checkCarriageReturns: Check = function* (job) {
  const message = "Spark's launcher drops carriage returns from it. Pass the value in env, or encode it.";
  if (job.options.args?.some((word) => word.includes('\r'))) yield warning('args', message);
  for (const [key, value] of job.conf) {
    if (typeof value !== 'string' || !value.includes('\r')) continue;
    const isVariable = ROLES.some((role) => key.startsWith(ENV_PREFIX[role]));
    if (!isVariable && (isPadded(value) || isSensitive(key, value))) yield warning(pathOf(job, key), message);
  }
};

function* standInsAt(value: unknown, path: string[]): Iterable<Problem> {
  if (typeof value === 'string' && value.includes(FILL_IN)) {
    yield error(path.join('.'), `\`sparkdag import\` could not know this value. Replace "${FILL_IN}" with it.`);
  }
  if (typeof value !== 'object' || !value) return;
  for (const [key, inner] of Object.entries(value)) {
    yield* standInsAt(key, [...path, key]);
    yield* standInsAt(inner, [...path, key]);
  }
}

const SPARK_CHECKS: Check[] = [
  checkApplication,
  checkPods,
  checkBasics,
  checkMode,
  checkKeys,
  checkFormats,
  checkResources,
  checkAllocation,
  checkFiles,
  checkConfFiles,
  checkKerberos,
  checkIngress,
  checkCarriageReturns,
];

/** A field for all pods is found at fault once for each role. */
const distinct = (problems: Problem[]): Problem[] => [
  ...new Map(problems.map((problem) => [formatProblem(problem), problem])).values(),
];

/** What would fail or misbehave in a job whose levels fit the schema. Paths are relative to the stage. */
export function checkSparkJob(levels: SparkOptions[], { readFile }: { readFile: ReadFile }): Problem[] {
  const job = resolveJob(levels);
  const read = readerFor(job, readFile);
  // The other checks would only find fault with the same places, in less helpful words.
  const standIns = [...standInsAt(job.options, [])];
  if (standIns.length > 0) return distinct(standIns);
  return distinct([
    ...levels.flatMap((level) => [...checkContradictions(level)]),
    ...SPARK_CHECKS.flatMap((check) => [...check(job, read)]),
  ]);
}

/** The same for a container stage. */
export function checkContainerJob(levels: ContainerOptions[], { readFile }: { readFile: ReadFile }): Problem[] {
  const options: ContainerOptions = mergeLevels(levels);
  const job = resolveContainerJob(options);
  const read = readerFor(job, readFile);
  const problems = [
    ...checkPod(job, 'driver', read, { isSpark: false }),
    ...checkBasics(job, read),
    ...checkCpuLimit(job, 'driver', options.cpu?.toString()),
  ];
  if (options.guaranteed && !(options.cpu && options.memory)) {
    problems.push(warning('guaranteed', 'A pod is Guaranteed only with both cpu and memory. Set them.'));
  }
  return problems.map((problem) => ({ ...problem, path: problem.path.replace(/^driver\./, '') }));
}
