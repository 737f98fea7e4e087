import type { Conf } from './conf.ts';
import { isAtLeast, type Job } from './job.ts';
import { K8S, type Role } from './keys.ts';
import { toMebibytes } from './sizes.ts';

export const BASE_FACTOR = `${K8S}.memoryOverheadFactor`;

export const baseOverheadFactor = (job: Job): number =>
  job.conf.number(BASE_FACTOR) ?? (job.language === 'java' ? 0.1 : 0.4);

/** Spark's own arithmetic, in MiB. */
export function memoryOf(job: Job, role: Role, conf: Conf = job.conf): { heap: number; overhead: number } {
  const heap = toMebibytes(conf.text(`spark.${role}.memory`) ?? '1g');
  const explicit = conf.text(`spark.${role}.memoryOverhead`);
  if (explicit !== undefined) return { heap, overhead: toMebibytes(explicit) };
  const factor = conf.number(`spark.${role}.memoryOverheadFactor`) ?? baseOverheadFactor(job);
  const least = (isAtLeast(job, 4) && conf.text(`spark.${role}.minMemoryOverhead`)) || '384m';
  return { heap, overhead: Math.max(Math.trunc(factor * heap), toMebibytes(least)) };
}
