import { existingRun } from '../../client/inspect.ts';
import { linksOf } from '../../client/links.ts';
import type { Session } from '../../client/session.ts';
import { isWorkerPolling, noWorkerText } from '../../client/workers.ts';
import { oneLine } from '../../report/plain.ts';
import { shellWord } from '../../shell-word.ts';
import type { RunSummary } from '../../temporal/runs.ts';
import { print, printJson } from '../options.ts';
import { followRun } from './follow.ts';
import { staleLines } from './lists.ts';

export interface FollowOptions {
  wait?: boolean;
  json?: boolean;
}

/** Says what was set going, and then follows it or says how to. `facts` is what `--json` prints. */
export async function announce(
  session: Session,
  sentence: string,
  facts: { id: string; stale?: RunSummary[] },
  { wait, json }: FollowOptions,
): Promise<void> {
  const { id, stale = [] } = facts;
  const [run, isPolled] = await Promise.all([existingRun(session, id), isWorkerPolling(session)]);
  const links = linksOf(session, run);
  if (!json) {
    const page = links.temporalUi ? [`Temporal UI: ${links.temporalUi}`] : [];
    const hint = wait ? [] : [`To see where it stands: sparkdag status ${shellWord(id)}`];
    print([oneLine(sentence), ...page, ...hint, ...staleLines(stale)].join('\n'));
  } else if (!wait) printJson({ ...facts, links });
  else for (const line of staleLines(stale)) process.stderr.write(`${line}\n`);
  if (wait) await followRun(session, id, { json });
  else if (!isPolled) process.stderr.write(`${noWorkerText(session)} The run waits until then.\n`);
}
