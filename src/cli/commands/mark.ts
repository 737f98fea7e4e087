import { Argument, type Command, InvalidArgumentError, Option } from 'commander';
import { markDates } from '../../client/backfill.ts';
import { commandRun } from '../../client/command.ts';
import { findRun } from '../../client/find.ts';
import { type Session, withSession } from '../../client/session.ts';
import { paramsFromText } from '../../client/start.ts';
import { isWorkerPolling, noWorkerText } from '../../client/workers.ts';
import type { Json } from '../../dag/plan.ts';
import type { Command as RunCommand } from '../../dag/protocol.ts';
import { messageOf } from '../../problems.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from '../options.ts';
import { type Pair, paramOption, RUN_ARGUMENT, runDateOption, waitOption } from '../run-options.ts';
import { announce, type FollowOptions } from '../views/started.ts';

const OUTCOMES = ['succeeded', 'skipped', 'approved'] as const;
const STAGE_OPTIONS = ['date', 'output', 'wait'];

interface Options extends CommonOptions, FollowOptions {
  reason: string;
  date?: string;
  output?: Json;
  from?: string;
  to?: string;
  param?: Pair[];
  dryRun?: boolean;
}

function parseOutput(text: string): Json {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`Write JSON (${messageOf(error)}).`);
  }
}

async function markRange(session: Session, dag: string, options: Options & { from: string; to: string }) {
  const params = options.param && paramsFromText(session.project.dag(dag), options.param);
  const dates = await markDates(session, dag, { ...options, params });
  const count = dates.filter(({ marked }) => marked).length;
  if (options.json) printJson(dates);
  else {
    print(`${options.dryRun ? 'Would mark' : 'Marking'} ${count} of ${dates.length} dates as succeeded.`);
    for (const { date, found, marked } of dates) if (!marked) print(`  ${date} is left as it is: ${found}`);
  }
  if (count > 0 && !options.dryRun && !(await isWorkerPolling(session)))
    process.stderr.write(`${noWorkerText(session)} The marks wait until then.\n`);
}

export default (command: Command): void => {
  command
    .argument('<run>', `${RUN_ARGUMENT}; with --from and --to, a DAG's name`)
    .argument('[stage]', 'a stage, or stage[item] for one item of a fan-out')
    .addArgument(new Argument('[outcome]', 'what to record').choices(OUTCOMES))
    .requiredOption('--reason <text>', 'why; it is kept with the run')
    .addOption(runDateOption())
    .option('--output <json>', "the stage's output, where later stages read it", parseOutput)
    .addOption(waitOption())
    .addOption(new Option('--from <date>', 'record whole dates as succeeded, from this one').conflicts(STAGE_OPTIONS))
    .option('--to <date>', 'the last of those dates, which counts too')
    .addOption(paramOption())
    .option('--dry-run', 'with --from and --to, say what would be marked')
    .addOption(jsonOption())
    .addOption(configOption())
    .action((run: string, stage: string | undefined, as: (typeof OUTCOMES)[number] | undefined, options: Options) => {
      const { from, to, reason, output, date, config } = options;
      if (from !== undefined && to !== undefined && stage === undefined)
        return withSession(config, (session) => markRange(session, run, { ...options, from, to }));
      if (stage === undefined || as === undefined || (from ?? to ?? options.param ?? options.dryRun) !== undefined)
        return command.error(
          `error: write "mark <run> <stage> ${OUTCOMES.join('|')}", or "mark <dag> --from <date> --to <date>"`,
        );
      if (output !== undefined && as !== 'succeeded') return command.error('error: --output goes with "succeeded"');
      const marking: RunCommand =
        as === 'approved' ? { type: 'approve', stage, reason } : { type: 'mark', stage, as, reason, output };
      return withSession(config, async (session) => {
        const id = await findRun(session, { run, date }, 'change');
        const outcome = await commandRun(session, id, [marking]);
        await announce(session, `Marked ${stage} ${as} in ${id}.`, { id, ...outcome }, options);
      });
    });
};
