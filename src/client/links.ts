import type { Attempt } from '../dag/state.ts';
import type { RunDetail } from './inspect.ts';
import type { Session } from './session.ts';

/** Where a person can see more. An address that is not configured is absent. */
export interface Links {
  temporalUi?: string | undefined;
  historyServer?: string | undefined;
}

const under = (base: string, ...path: string[]): string =>
  [base.replace(/\/+$/, ''), ...path.map(encodeURIComponent)].join('/');

/** `temporalUi` is the run's own page. */
export function linksOf({ project, temporal }: Session, run: Pick<RunDetail, 'id' | 'execution'>): Links {
  const base = project.sandbox?.temporalUi ?? project.config.links?.temporalUi;
  return {
    temporalUi: base && under(base, 'namespaces', temporal.options.namespace, 'workflows', run.id, run.execution),
    historyServer: project.config.links?.historyServer,
  };
}

/** The live Spark UI while the driver runs, and then the History Server. */
export function sparkLink({ historyServer }: Links, attempt: Attempt | undefined): string | undefined {
  if (!attempt?.verdict) return attempt?.sparkUi;
  if (!historyServer || !attempt.pod || attempt.verdict.neverRan) return undefined;
  return under(historyServer, 'history', attempt.pod.appId);
}
