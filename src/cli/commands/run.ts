import { type Command, Option } from 'commander';
import { staleRuns } from '../../client/retry.ts';
import { withSession } from '../../client/session.ts';
import { paramsFromText, startRun } from '../../client/start.ts';
import { type CommonOptions, configOption, jsonOption } from '../options.ts';
import { type Pair, paramOption, repeatedOption, waitOption } from '../run-options.ts';
import { announce, type FollowOptions } from '../views/started.ts';

interface Options extends CommonOptions, FollowOptions {
  date?: string;
  param?: Pair[];
  only?: string[];
  from?: string;
}

export default (command: Command): void => {
  command
    .argument('<dag>', "the DAG's name")
    .option('--date <date>', "YYYY-MM-DD, or a tick's full time (default: the latest tick)")
    .addOption(paramOption())
    .addOption(repeatedOption('--only <stage>', 'run this stage alone'))
    .addOption(new Option('--from <stage>', 'run this stage and what follows it').conflicts('only'))
    .addOption(waitOption())
    .addOption(jsonOption())
    .addOption(configOption())
    .action((dag: string, options: Options) =>
      withSession(options.config, async (session) => {
        const params = options.param && paramsFromText(session.project.dag(dag), options.param);
        const began = Date.now();
        const started = await startRun(session, dag, { ...options, params });
        const stale = started.attached ? [] : await staleRuns(session, dag, started.date, began);
        const sentence = started.attached ? `${started.id} is already running.` : `Started ${started.id}.`;
        await announce(session, sentence, { ...started, stale }, options);
      }),
    );
};
