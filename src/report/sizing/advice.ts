import { formatMillis } from '../../duration.ts';
import { type Cause, traitsOf } from '../../restart/causes.ts';
import type { MemoryKind } from '../../spark/attempt.ts';
import { ROLES, type Role } from '../../spark/keys.ts';
import { requestedOf } from './requested.ts';
import {
  type Evidence,
  formatBytes,
  formatMebibytes,
  gcShareOf,
  type Measured,
  measure,
  percent,
  type StageSizing,
  type Suggestion,
} from './sizing.ts';
import { lagOf } from './usage.ts';

/** Room above a peak, since peaks are samples and data grows. */
const HEADROOM = 1.5;
const SMALLEST_HEAP = 1024;
/** What Spark keeps of the heap before it applies `spark.memory.fraction`. */
const RESERVED_HEAP = 300;
const SMALLEST_CUT = 0.25;
const HIGH_GC = 0.1;
const NEARLY_FULL = 0.9;
/** Three of Spark's default heartbeats, each of which takes one sample. */
const SHORTEST_SAMPLED_MS = 30_000;
const SKEW = { ratio: 4, lagMs: 30_000 };
const SHOWN_GAPS = 3;

const PARTS: Record<MemoryKind, [Role, 'heap' | 'overhead']> = {
  driverHeap: ['driver', 'heap'],
  driverOverhead: ['driver', 'overhead'],
  executorHeap: ['executor', 'heap'],
  executorOverhead: ['executor', 'overhead'],
};

function exhaustedBy(cause: Cause | undefined) {
  const kind = cause && traitsOf(cause).grows;
  return kind && PARTS[kind];
}

const FIELDS = { heap: 'memory', overhead: 'memoryOverhead' } as const;

const roundedUp = (mebibytes: number): number => Math.ceil(mebibytes / 512) * 512;
const sparkSize = (mebibytes: number): string => (mebibytes % 1024 === 0 ? `${mebibytes / 1024}g` : `${mebibytes}m`);

/** What a stage's attempts say of its size. It suggests less memory only when nothing is missing from the evidence. */
export function advise(stage: string, evidence: readonly Evidence[], hasSucceeded: boolean): StageSizing {
  const gaps = evidence.flatMap(({ label, gap }) => (gap ? `The event log of ${label} ${gap}.` : []));
  const notes = gaps.slice(0, SHOWN_GAPS);
  if (gaps.length > SHOWN_GAPS) notes.push(`${gaps.length - SHOWN_GAPS} more event logs are missing or incomplete.`);
  const measured = measure(evidence);
  if (!measured) return { stage, suggestions: [], notes };

  const suggestions: Suggestion[] = [];
  const doubt = hasSucceeded ? doubtIn(evidence) : 'the stage has not succeeded';
  if (doubt) notes.push(`No less memory is suggested, because ${doubt}.`);
  for (const role of ROLES) {
    const more = afterRunningOut(role, measured, evidence) ?? underPressure(role, measured);
    if (more) suggestions.push(more);
    if (more || doubt || measured[role].podMs === 0) continue;
    const outcome = lessHeap(role, measured, evidence);
    if (typeof outcome === 'string') notes.push(outcome);
    else if (outcome) suggestions.push(outcome);
  }
  return { stage, measured, suggestions: [...suggestions, ...spillAdvice(measured), ...skewAdvice(measured)], notes };
}

function doubtIn(evidence: readonly Evidence[]): string | undefined {
  if (evidence.some(({ cause, usage }) => exhaustedBy(cause) || usage?.ranOutOfMemory))
    return 'something ran out of memory in this run';
  const latest = evidence.filter(({ isLatest }) => isLatest);
  if (latest.some(({ cause }) => cause !== 'succeeded')) return 'the job did not run to its end';
  if (latest.some(({ gap }) => gap)) return 'an event log is missing or incomplete';
  return undefined;
}

/** The size that a later attempt succeeded with, or else half as much again as what failed. */
function afterRunningOut(role: Role, measured: Measured, evidence: readonly Evidence[]): Suggestion | undefined {
  const sizes: Partial<Record<'heap' | 'overhead', number>> = {};
  for (const { cause, usage } of evidence) {
    const [failedRole, part] = exhaustedBy(cause) || [];
    if (failedRole !== role || !part || !usage) continue;
    const failedAt = requestedOf(usage.conf, role)[part];
    const latest = measured[role].requested[part];
    sizes[part] = Math.max(sizes[part] ?? 0, latest > failedAt ? latest : roundedUp(failedAt * HEADROOM));
  }
  const settings = Object.entries(sizes).map(([part, size]) => [
    `${role}.${FIELDS[part as keyof typeof FIELDS]}`,
    sparkSize(size),
  ]);
  if (settings.length === 0) return undefined;
  return { settings: Object.fromEntries(settings), reason: `An attempt failed for lack of ${role} memory.` };
}

function underPressure(role: Role, measured: Measured): Suggestion | undefined {
  const { requested, peak } = measured[role];
  if (peak.process > requested.pod * NEARLY_FULL) {
    const overhead = roundedUp(requested.overhead * HEADROOM);
    return {
      settings: { [`${role}.memoryOverhead`]: sparkSize(overhead) },
      reason: `Its processes reached ${percent(peak.process / requested.pod)} of the pod's memory limit.`,
      ...saving(role, measured, requested.overhead - overhead),
    };
  }
  if (role === 'executor' && gcShareOf(measured) > HIGH_GC && peak.heap * HEADROOM > requested.heap) {
    const heap = roundedUp(requested.heap * HEADROOM);
    return {
      settings: { 'executor.memory': sparkSize(heap) },
      reason: `Tasks spent ${percent(gcShareOf(measured))} of their time in garbage collection.`,
      ...saving(role, measured, requested.heap - heap),
    };
  }
  return undefined;
}

/** A suggestion, or a note on why a heap that may be too large is left alone. */
function lessHeap(role: Role, measured: Measured, evidence: readonly Evidence[]): Suggestion | string | undefined {
  const { requested, peak } = measured[role];
  const latest = evidence.flatMap(({ usage, isLatest }) => (isLatest && usage) || []);
  if (latest.some(({ peaks }) => peaks[role].heap === 0)) {
    return `The ${role}'s peak memory was not logged. The \`eventLog\` option turns that on, and it takes a run of over 10s.`;
  }
  const fraction = Math.min(...latest.map(({ conf }) => Number(conf['spark.memory.fraction'] ?? 0.6)));
  const needed = Math.max(peak.heap, peak.unified / fraction + RESERVED_HEAP);
  const heap = Math.max(SMALLEST_HEAP, roundedUp(needed * HEADROOM));
  if (!(heap <= requested.heap * (1 - SMALLEST_CUT))) return undefined;

  const leftAlone = `The ${role}'s heap looks large, but is left alone because`;
  if (latest.some(({ podMs }) => podMs.driver < SHORTEST_SAMPLED_MS))
    return `${leftAlone} the run was too short for its peak to be sampled well.`;
  if (role === 'executor' && measured.spillBytes > 0) return `${leftAlone} tasks spilled to disk.`;
  if (role === 'executor' && gcShareOf(measured) > HIGH_GC) return `${leftAlone} garbage collection took much time.`;
  return {
    // By default the overhead shrinks with the heap, and nothing here shows that it can.
    settings: { [`${role}.memory`]: sparkSize(heap), [`${role}.memoryOverhead`]: sparkSize(requested.overhead) },
    reason: `The heap peaked at ${formatMebibytes(peak.heap)} of ${formatMebibytes(requested.heap)}.`,
    ...saving(role, measured, requested.heap - heap),
  };
}

function saving(role: Role, measured: Measured, mebibytes: number): Pick<Suggestion, 'savedGibHours' | 'savedShare'> {
  const saved = mebibytes * measured[role].podMs;
  const reserved = ROLES.reduce((sum, each) => sum + measured[each].requested.pod * measured[each].podMs, 0);
  return reserved > 0 ? { savedGibHours: saved / 1024 / 3_600_000, savedShare: saved / reserved } : {};
}

function spillAdvice({ spillBytes }: Measured): Suggestion[] {
  if (spillBytes === 0) return [];
  const reason = `Tasks spilled ${formatBytes(spillBytes)} to disk. Use more partitions (spark.sql.shuffle.partitions), or more executor memory for each core.`;
  return [{ settings: {}, reason }];
}

function skewAdvice({ skew }: Measured): Suggestion[] {
  if (!skew || lagOf(skew) < SKEW.lagMs || skew.maxMs < skew.medianMs * SKEW.ratio) return [];
  const reason = `Spark stage ${skew.sparkStage} waited up to ${formatMillis(lagOf(skew))} for its slowest task. Repartition by a more even key, or salt the hot keys.`;
  return [{ settings: {}, reason }];
}
