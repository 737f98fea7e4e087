import type { Problem } from '../../problems.ts';
import { isAtLeast, type Job, pathOf } from '../job.ts';
import { DYNAMIC, K8S, ROLES, type Role } from '../keys.ts';
import { memoryOf } from '../memory.ts';
import { cpuProblem, sparkSizeProblem, toCores, toMebibytes } from '../sizes.ts';
import { cpuRequestOf } from '../steps/defaults.ts';
import { type Check, error, warning } from './findings.ts';

const LEAST_HEAP_MIB = 450;
/** Of the heap. Spark's own default for Python is 0.4. */
const LEAST_PYTHON_OVERHEAD = 0.2;

const unless = (pattern: RegExp, advice: string) => (value: string) =>
  pattern.test(value) ? undefined : `Spark does not accept "${value}" here. ${advice}`;

/** Spark also takes `4gb` and a bare number. The driver's heap goes to the JVM as it is, which takes neither. */
const sizeProblem = (value: string) => (Number.isNaN(toMebibytes(value)) ? sparkSizeProblem(value) : undefined);

const FORMATS: [keys: RegExp, problem: (value: string) => string | undefined][] = [
  [/^spark\.driver\.memory$/, sparkSizeProblem],
  [/^spark\.(driver|executor)\.(memory|memoryOverhead|minMemoryOverhead|pyspark\.memory|maxResultSize)$/, sizeProblem],
  [/^spark\.(memory\.offHeap\.size|kryoserializer\.buffer(\.max)?|sql\.files\.maxPartitionBytes)$/, sizeProblem],
  [/^spark\.kubernetes\.(driver|executor)\.(request|limit)\.cores$/, cpuProblem],
  [
    /^spark\.((driver|executor)\.cores|task\.cpus)$/,
    unless(/^[1-9]\d*$/, 'Write a whole number. For less, set cpuRequest.'),
  ],
  [
    /^spark\.(executor\.instances|dynamicAllocation\.\w+Executors|(ui|driver|(driver\.)?blockManager)\.port)$/,
    unless(/^\d+$/, 'Write a whole number.'),
  ],
  [
    /^spark\.(driver|executor|kubernetes)\.memoryOverheadFactor$/,
    unless(/^\d*\.?\d+$/, 'Write a number, such as 0.4.'),
  ],
  [
    /^spark\.(dynamicAllocation|eventLog|memory|sql\.adaptive)\..*enabled$/,
    unless(/^(true|false)$/i, 'Write true or false.'),
  ],
  [
    /^spark\.kubernetes\.container\.image\.pullPolicy$/,
    unless(/^(Always|IfNotPresent|Never)$/, 'Write Always, IfNotPresent or Never.'),
  ],
];

export const checkFormats: Check = function* (job) {
  for (const [key, value] of job.conf) {
    if (typeof value !== 'string' || job.fields.has(key)) continue;
    const problem = FORMATS.find(([keys]) => keys.test(key))?.[1](value.trim());
    if (problem) yield error(pathOf(job, key), problem);
  }
};

export function* checkCpuLimit(job: Job, role: Role, request: string | undefined): Iterable<Problem> {
  const key = `${K8S}.${role}.limit.cores`;
  const limit = job.conf.text(key);
  if (limit === undefined || request === undefined) return;
  if (toCores(limit) < toCores(request)) {
    const cause = `The CPU limit ${limit} is below the request ${request}, so Kubernetes refuses the pod.`;
    yield error(pathOf(job, key), `${cause} Raise the limit or lower the request.`);
  } else if (job.options.guaranteed && toCores(limit) > toCores(request)) {
    yield error(pathOf(job, key), `guaranteed needs the CPU limit to equal the request, ${request}. Remove the limit.`);
  }
}

function* checkMemory(job: Job, role: Role): Iterable<Problem> {
  const { heap, overhead } = memoryOf(job, role);
  if (heap < LEAST_HEAP_MIB) {
    yield error(
      pathOf(job, `spark.${role}.memory`),
      `Spark does not start with a heap below ${LEAST_HEAP_MIB}m. Raise it.`,
    );
  }
  const forPython = overhead + toMebibytes(job.conf.text(`spark.${role}.pyspark.memory`) ?? '0');
  if (job.language !== 'python' || !(forPython < Math.max(384, heap * LEAST_PYTHON_OVERHEAD))) return;
  const keys = [`spark.${role}.memoryOverhead`, `spark.${role}.memoryOverheadFactor`, `${K8S}.memoryOverheadFactor`];
  yield warning(
    pathOf(job, keys.find((key) => job.conf.has(key)) ?? `spark.${role}.minMemoryOverhead`),
    `Python runs outside the ${heap}m heap, in an overhead of only ${overhead}m, so the pod may be OOMKilled. ` +
      `Raise the overhead to ${Math.max(384, Math.trunc(heap * 0.4))}m.`,
  );
}

function* checkJvmOptions(job: Job, role: Role): Iterable<Problem> {
  for (const key of [`spark.${role}.extraJavaOptions`, `spark.${role}.defaultJavaOptions`]) {
    const options = job.conf.text(key) ?? '';
    if (options.includes('-Xmx')) yield error(pathOf(job, key), `Spark refuses -Xmx here. Set ${role}.memory.`);
    if (role === 'executor' && options.includes('-Dspark')) {
      yield error(pathOf(job, key), 'Spark refuses -Dspark options here. Set them in conf.');
    }
  }
}

export const checkResources: Check = function* (job) {
  const { conf } = job;
  for (const role of ROLES) {
    yield* checkCpuLimit(job, role, cpuRequestOf(conf, role));
    yield* checkMemory(job, role);
    yield* checkJvmOptions(job, role);
    for (const key of Object.keys(conf.under(`spark.${role}.resource.`))) {
      const amount = `spark.${role}.resource.${key}`;
      const vendor = amount.replace(/amount$/, 'vendor');
      if (conf.has(vendor) || job.fields.has(amount)) continue;
      yield error(`conf.${amount}`, `Kubernetes needs the resource's vendor. Set ${vendor}, as in nvidia.com.`);
    }
  }
  if ((conf.number('spark.task.cpus') ?? 1) > (conf.number('spark.executor.cores') ?? 1)) {
    yield error('conf.spark.task.cpus', 'No executor has this many cores, so no task could run. Raise executor.cores.');
  }
  if (conf.flag('spark.memory.offHeap.enabled') && !conf.has('spark.memory.offHeap.size')) {
    yield error('conf.spark.memory.offHeap.enabled', 'Off-heap memory needs a size. Set executor.offHeap.');
  }
};

export const checkAllocation: Check = function* (job) {
  const { conf } = job;
  const path = pathOf(job, `${DYNAMIC}.enabled`);
  if (!conf.flag(`${DYNAMIC}.enabled`)) {
    if (conf.number('spark.executor.instances') !== 0 || conf.has(`${K8S}.driver.master`)) return;
    yield warning(pathOf(job, 'spark.executor.instances'), 'With no executor, any task waits for ever. Ask for one.');
    return;
  }
  const tracking = `${DYNAMIC}.shuffleTracking.enabled`;
  const keepsShuffle =
    (conf.flag(tracking) ?? isAtLeast(job, 3, 4)) ||
    (conf.flag('spark.decommission.enabled') && conf.flag('spark.storage.decommission.shuffleBlocks.enabled')) ||
    conf.has('spark.shuffle.sort.io.plugin.class') ||
    conf.has('spark.shuffle.manager');
  if (!keepsShuffle) {
    const cause = 'Kubernetes has no shuffle service, so dynamic allocation needs shuffle tracking.';
    yield error(path, `${cause} Set ${tracking} to true.`);
  }
  const max = conf.number(`${DYNAMIC}.maxExecutors`);
  if (max === undefined) {
    const advice = `Set executor.instances.max or ${DYNAMIC}.maxExecutors.`;
    yield warning(path, `Dynamic allocation has no maximum, so one job can take the whole cluster. ${advice}`);
    return;
  }
  if (max === 0) yield error(pathOf(job, `${DYNAMIC}.maxExecutors`), 'Spark refuses a maximum of 0. Raise it.');
  for (const key of [`${DYNAMIC}.minExecutors`, `${DYNAMIC}.initialExecutors`, 'spark.executor.instances']) {
    const count = conf.number(key) ?? 0;
    if (count > max) yield error(pathOf(job, key), `${count} executors are more than the maximum of ${max}. Lower it.`);
  }
};
