import { once } from 'node:events';
import type { Command } from 'commander';
import { findRun } from '../../client/find.ts';
import { readLogs } from '../../client/logs.ts';
import { withSession } from '../../client/session.ts';
import { formatLine, type LogLine } from '../../logs/lines.ts';
import { plain } from '../../report/plain.ts';
import { shellWord } from '../../shell-word.ts';
import { type CommonOptions, configOption, jsonOption, wholeNumber } from '../options.ts';
import { RUN_ARGUMENT, runDateOption } from '../run-options.ts';

interface Options extends CommonOptions {
  date?: string;
  attempt?: number;
  follow?: boolean;
  tail?: number;
  timestamps?: boolean;
}

function formatFor({ json, timestamps }: Options): (line: LogLine) => string {
  if (json) return (line) => `${JSON.stringify(line)}\n`;
  return timestamps ? formatLine : ({ text }) => `${text}\n`;
}

export default (command: Command): void => {
  command
    .argument('<run>', RUN_ARGUMENT)
    .argument('[stage]', 'a stage, or stage[item] (default: the one that failed or is running)')
    .addOption(runDateOption())
    .option('--attempt <n>', 'this attempt (default: the latest)', wholeNumber(1))
    .option('-f, --follow', 'keep printing until the driver ends')
    .option('--tail <n>', 'start this many lines before the end', wholeNumber(0))
    .option('--timestamps', "print each line's time")
    .addOption(jsonOption())
    .addOption(configOption())
    .action((run: string, stage: string | undefined, options: Options) =>
      withSession(options.config, async (session) => {
        const id = await findRun(session, { run, date: options.date });
        const onNotice = (message: string) => void process.stderr.write(`${message}\n`);
        let isEmpty = true;
        for await (const lines of readLogs(session, id, { ...options, stage, onNotice })) {
          isEmpty &&= lines.length === 0;
          const text = lines.map(formatFor(options)).join('');
          if (!process.stdout.write(process.stdout.isTTY ? plain(text) : text)) await once(process.stdout, 'drain');
        }
        if (isEmpty && options.tail !== 0)
          onNotice(`The log is empty. To see where the stage stands: sparkdag status ${shellWord(id)}`);
      }),
    );
};
