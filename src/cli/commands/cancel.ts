import type { Command } from 'commander';
import { cancelRun, commandRun } from '../../client/command.ts';
import { findRun } from '../../client/find.ts';
import { waitForRun } from '../../client/inspect.ts';
import { withSession } from '../../client/session.ts';
import { isWorkerPolling, noWorkerText } from '../../client/workers.ts';
import { oneLine } from '../../report/plain.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from '../options.ts';
import { RUN_ARGUMENT, runDateOption } from '../run-options.ts';

interface Options extends CommonOptions {
  date?: string;
  stage?: string;
  reason?: string;
  wait?: boolean;
}

export default (command: Command): void => {
  command
    .argument('<run>', RUN_ARGUMENT)
    .addOption(runDateOption())
    .option('--stage <stage>', 'stop this stage alone; the other branches go on')
    .option('--reason <text>', 'with --stage, why; it is kept with the stage')
    .option('--wait', 'return only once the pods have stopped and the run has ended')
    .addOption(jsonOption())
    .addOption(configOption())
    .action((run: string, { date, stage, reason, wait, json, config }: Options) => {
      if (stage === undefined && reason !== undefined) command.error('error: --reason goes with --stage');
      if (stage !== undefined && wait) command.error('error: --wait is for a whole run, not for --stage');
      return withSession(config, async (session) => {
        const id = await findRun(session, { run, date }, 'change');
        if (stage === undefined) await cancelRun(session, id);
        else await commandRun(session, id, [{ type: 'cancel', stage, reason }]);
        if (!json) print(oneLine(`Cancelling ${stage === undefined ? '' : `${stage} in `}${id}.`));
        if (!(await isWorkerPolling(session)))
          process.stderr.write(`${noWorkerText(session)} The pods run until then.\n`);
        const status = wait ? (await waitForRun(session, id)).status : undefined;
        if (json) printJson({ id, stage, status });
        else if (status) print(`It has ended: ${status}.`);
      });
    });
};
