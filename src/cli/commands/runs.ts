import type { Command } from 'commander';
import { currentRuns } from '../../client/find.ts';
import { readRun } from '../../client/inspect.ts';
import { type Session, withSession } from '../../client/session.ts';
import { millisOf } from '../../dag/state.ts';
import { mapLimited } from '../../map-limited.ts';
import { shellWord } from '../../shell-word.ts';
import type { RunSummary } from '../../temporal/runs.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson, wholeNumber } from '../options.ts';
import { gridLines } from '../views/lists.ts';

const AT_ONCE = 8;
const PIPE_COLUMNS = 200;

/** A memo has stages only once its run has closed, so an open or terminated run is asked. */
async function withStages(session: Session, run: RunSummary): Promise<RunSummary> {
  if (run.status !== 'running' && run.stages) return run;
  const { result } = await readRun(session, run.id);
  const now = Date.now();
  return { ...run, stages: result?.state.stages.map((stage) => [stage.name, stage.status, millisOf(stage, now)]) };
}

export default (command: Command): void => {
  command
    .argument('<dag>', "the DAG's name")
    .option('--limit <count>', 'how many runs, newest first', wholeNumber(1), 20)
    .addOption(jsonOption())
    .addOption(configOption())
    .action((dag: string, options: CommonOptions & { limit: number }) =>
      withSession(options.config, async (session) => {
        const { project } = session;
        const found = (await currentRuns(session, { dag })).slice(0, options.limit);
        // A DAG that is invalid now, or has left the config, still has its runs.
        const defined = project.dags.find(({ name }) => name === dag) ?? (found.length ? undefined : project.dag(dag));
        const runs = await mapLimited(found, AT_ONCE, (run) => withStages(session, run));
        if (options.json) return printJson(runs);
        if (runs.length === 0)
          return print(`There are no runs yet. Start one with \`sparkdag run ${shellWord(dag)}\`.`);
        const order = defined?.stages.map(({ name }) => name) ?? [];
        print(gridLines(runs, order, Date.now(), process.stdout.columns || PIPE_COLUMNS).join('\n'));
      }),
    );
};
