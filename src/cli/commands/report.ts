import type { Command } from 'commander';
import { findRun } from '../../client/find.ts';
import { withSession } from '../../client/session.ts';
import { reportRun } from '../../report/index.ts';
import { sizingText } from '../../report/sizing/index.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from '../options.ts';
import { RUN_ARGUMENT, runDateOption } from '../run-options.ts';
import { writeOutput } from '../views/output.ts';

export default (command: Command): void => {
  command
    .argument('<run>', RUN_ARGUMENT)
    .addOption(runDateOption())
    .option(
      '-o, --output <file>',
      "where to write the page, or - for standard output (default: the run's id and .html)",
    )
    .addOption(jsonOption())
    .addOption(configOption())
    .action((run: string, { date, output, json, config }: CommonOptions & { date?: string; output?: string }) => {
      if (json && output === '-') command.error('error: --json and --output - both need standard output');
      return withSession(config, async (session) => {
        const id = await findRun(session, { run, date });
        const { html, criticalPath, sizing } = await reportRun(session, id);
        const file = output ?? `${id.replace(/[^\p{L}\p{N}_.-]+/gu, '-')}.html`;
        await writeOutput(file, html);
        if (json) return printJson({ id, file, criticalPath, sizing });
        if (file === '-') return;
        const worthSaying = sizing.filter(({ measured, suggestions }) => measured || suggestions.length > 0);
        print(`${worthSaying.length > 0 ? `${sizingText(worthSaying)}\n\n` : ''}Wrote ${file}`);
      });
    });
};
