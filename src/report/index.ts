import { getRun, resultOf } from '../client/inspect.ts';
import { linksOf } from '../client/links.ts';
import type { Session } from '../client/session.ts';
import { criticalPath } from './facts.ts';
import { reportHtml } from './page.ts';
import { sizingHtml, sizingOf } from './sizing/index.ts';

/** A run's HTML page, and the findings in it that `status` does not have. */
export async function reportRun(session: Session, id: string) {
  const run = await getRun(session, id);
  const result = resultOf(run);
  const sizing = await sizingOf(session, result);
  const now = Date.now();
  // A stage with no event log has only a note, and a page of such notes says no more than the first.
  const told = sizing.some(({ measured, suggestions }) => measured || suggestions.length > 0)
    ? sizing
    : sizing.slice(0, 1);
  const section = told.length > 0 ? sizingHtml(told) : undefined;
  return {
    html: await reportHtml({ run, result, links: linksOf(session, run), sizing: section, now }),
    criticalPath: criticalPath(result, run.endedAt ?? now).flatMap((index) => result.plan.stages[index]?.name ?? []),
    sizing,
  };
}
