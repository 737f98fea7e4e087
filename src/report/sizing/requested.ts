import { type Job, resolveJob } from '../../spark/job.ts';
import type { Role } from '../../spark/keys.ts';
import { memoryOf } from '../../spark/memory.ts';
import { toMebibytes } from '../../spark/sizes.ts';

/** One pod's memory, in MiB. */
export interface Requested {
  heap: number;
  overhead: number;
  /** What Kubernetes reserves: the two above, and an executor's off-heap and Python memory. */
  pod: number;
}

export function podMemoryOf(job: Job, role: Role): Requested {
  const { conf } = job;
  const { heap, overhead } = memoryOf(job, role);
  let pod = heap + overhead;
  if (role === 'executor') {
    // Unlike the other sizes, this one counts bytes when it has no unit.
    const offHeap = toMebibytes((conf.text('spark.memory.offHeap.size') ?? '0').replace(/\d$/, '$&b'));
    if (conf.flag('spark.memory.offHeap.enabled')) pod += offHeap;
    if (job.language === 'python') pod += toMebibytes(conf.text('spark.executor.pyspark.memory') ?? '0');
  }
  return { heap, overhead, pod };
}

/** From the settings in an event log, which name the job's overhead factor and its language. */
export function requestedOf(conf: Record<string, string>, role: Role): Requested {
  const language = conf['spark.kubernetes.resource.type'] === 'python' ? 'python' : 'java';
  return podMemoryOf({ ...resolveJob([{ conf, sparkVersion: '4.0' }]), language }, role);
}
