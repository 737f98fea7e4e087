import type { Command } from 'commander';
import { findRun, latestRuns, unplannedRuns } from '../../client/find.ts';
import { readRun } from '../../client/inspect.ts';
import { linksOf } from '../../client/links.ts';
import { type Session, withSession } from '../../client/session.ts';
import { SparkdagError } from '../../problems.ts';
import { listRuns } from '../../temporal/runs.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from '../options.ts';
import { RUN_ARGUMENT, runDateOption, tagsOption, waitOption } from '../run-options.ts';
import { followRun } from '../views/follow.ts';
import { overviewLines, unplannedLines } from '../views/lists.ts';
import { printRoom, runLines } from '../views/run.ts';

interface Options extends CommonOptions {
  all?: boolean;
  tag?: string[];
  date?: string;
  wait?: boolean;
}

async function showAll(session: Session, { tag: tags, date, json }: Options): Promise<void> {
  const runs = await latestRuns(session, { tags, date });
  const unplanned = await unplannedRuns(session, runs, tags);
  if (json) printJson(runs);
  else if (runs.length > 0) print(overviewLines(runs, Date.now()).join('\n'));
  else if (unplanned.length === 0)
    print(tags || date ? 'No run matches.' : 'There are no runs yet. Start one with `sparkdag run <dag>`.');
  for (const line of unplannedLines(unplanned)) process.stderr.write(`${line}\n`);
}

async function showOne(session: Session, id: string, { json, wait }: Options): Promise<void> {
  if (wait) return void (await followRun(session, id, { json }));
  const run = await readRun(session, id);
  const links = linksOf(session, run);
  if (json) printJson({ ...run, links });
  else print(runLines(run, links, Date.now(), printRoom()).join('\n'));
  if (run.unread) process.exitCode = 1;
}

export default (command: Command): void => {
  command
    .argument('[run]', `${RUN_ARGUMENT} (default: the latest run of any DAG)`)
    .addOption(runDateOption())
    .option('--all', "list every open run and each DAG's newest, or with --date all runs of that date")
    .addOption(tagsOption())
    .addOption(waitOption().conflicts(['all', 'tag']))
    .addOption(jsonOption())
    .addOption(configOption())
    .action((run: string | undefined, options: Options) => {
      const { all, tag, date } = options;
      if (run !== undefined && (all || tag)) command.error('error: name a run, or use --all or --tag, but not both');
      if (run === undefined && date !== undefined && options.wait)
        command.error('error: to wait for a date, name the DAG');
      return withSession(options.config, async (session) => {
        if (run !== undefined) return showOne(session, await findRun(session, { run, date }), options);
        if (all || tag || date !== undefined) return showAll(session, options);
        const { value: latest } = await listRuns(session.temporal, session.project.name).next();
        if (!latest && options.wait) throw new SparkdagError('There is no run to wait for. Name one, or its DAG.');
        return latest ? showOne(session, latest.id, options) : showAll(session, options);
      });
    });
};
