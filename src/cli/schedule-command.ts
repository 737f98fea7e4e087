import type { Command } from 'commander';
import type { ScheduleChange, ScheduleSelection } from '../client/schedules.ts';
import { type Session, withSession } from '../client/session.ts';
import { oneLine } from '../report/plain.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from './options.ts';
import { tagsOption } from './run-options.ts';
import { table } from './views/text.ts';

interface Options extends CommonOptions {
  all?: boolean;
  tag?: string[];
  reason?: string;
}

interface ScheduleAction {
  act(session: Session, selection: ScheduleSelection & Pick<Options, 'reason'>): Promise<ScheduleChange[]>;
  changed: string;
  unchanged: string;
  /** Printed when something changed. */
  footer: string;
}

/** What `pause` and `resume` share. */
export function scheduleCommand(command: Command, { act, footer, ...words }: ScheduleAction): void {
  const text = { ...words, missing: 'has no schedule in Temporal yet: start a worker with this config first' };
  command
    .argument('[dag...]', "DAGs' names")
    .option('--all', 'every schedule of this installation')
    .addOption(tagsOption())
    .addOption(jsonOption())
    .addOption(configOption())
    .action((dags: string[], { all, tag: tags, reason, config, json }: Options) => {
      if (all && dags.length > 0) command.error('error: give names or --all, not both');
      if (!all && !tags && dags.length === 0) command.error('error: name a DAG, or give --tag or --all');
      return withSession(config, async (session) => {
        const changes = await act(session, { dags, all, tags, reason });
        if (changes.some(({ outcome }) => outcome === 'missing')) process.exitCode = 1;
        if (json) return printJson(changes);
        const rows = changes.map(({ dag, outcome, next }) => [oneLine(dag), text[outcome], next ? `next ${next}` : '']);
        print([...table(rows), ...(changes.some(({ outcome }) => outcome === 'changed') ? [footer] : [])].join('\n'));
      });
    });
}
