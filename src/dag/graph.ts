import type { Plan } from './plan.ts';

/** The given stages and all that follow them, as indexes. */
export function downstreamOf(plan: Plan, roots: Iterable<number>): Set<number> {
  const found = new Set(roots);
  for (const [index, { after }] of plan.stages.entries())
    if (after.some((dependency) => found.has(dependency))) found.add(index);
  return found;
}

/** All the stages that this one comes after, directly or not. */
export function upstreamOf(plan: Plan, stage: number): Set<number> {
  const found = new Set(plan.stages[stage]?.after);
  for (const index of found) for (const dependency of plan.stages[index]?.after ?? []) found.add(dependency);
  return found;
}
