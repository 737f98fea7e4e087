import type { Project } from '../config/project.ts';
import type { Dag } from '../dag/define.ts';
import { calendarOf } from '../dag/identity.ts';
import { spanOf } from '../dag/ticks.ts';
import { toMillis } from '../duration.ts';

export const scheduledDags = (project: Project): Dag[] =>
  project.dags.filter((dag) => project.isValid(dag) && dag.options.schedule);

export const catchUpOf = (dag: Dag): number => toMillis(dag.options.schedule?.catchUp ?? '24h');

/** When the schedule's start date begins, or 0. */
export function startOf(dag: Dag): number {
  const startDate = dag.options.schedule?.startDate;
  return startDate ? spanOf(calendarOf(dag), startDate)[0] : 0;
}
