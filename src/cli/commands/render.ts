import { type Command, InvalidArgumentError } from 'commander';
import { paramsFromText } from '../../client/start.ts';
import { loadProject } from '../../config/load.ts';
import { calendarOf, identify, parseParams } from '../../dag/identity.ts';
import type { Json } from '../../dag/plan.ts';
import { runsPod } from '../../dag/plan.ts';
import { type Outputs, renderStage, stageNamed } from '../../dag/render.ts';
import { targetOf } from '../../dag/targets.ts';
import { latestTick, tickOn } from '../../dag/ticks.ts';
import { messageOf, SparkdagError } from '../../problems.ts';
import { type CommonOptions, configOption, jsonOption } from '../options.ts';
import { type Pair, paramOption } from '../run-options.ts';
import { PREVIEW_ATTEMPT, printManifests } from '../views/manifests.ts';

interface Options extends CommonOptions {
  date?: string;
  param?: Pair[];
  item?: Json;
  output?: Outputs;
}

function parseJson(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError('It is not valid JSON.');
  }
}

const parseItem = (text: string): Json => (/^[[{"]|^(-?[1-9]\d*|0|true|false)$/.test(text) ? parseJson(text) : text);

function addOutput(text: string, earlier: Outputs = {}): Outputs {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Write stage=JSON.');
  return { ...earlier, [text.slice(0, at)]: parseJson(text.slice(at + 1)) };
}

export default (command: Command): void => {
  command
    .argument('<dag>', "the DAG's name")
    .argument('<stage>', 'a spark or container stage')
    .option('--date <date>', "YYYY-MM-DD, or a tick's full time (default: the latest tick)")
    .addOption(paramOption())
    .option('--item <item>', 'for a stage with forEach: one item, as JSON or text', parseItem)
    .option('--output <stage=json>', "an earlier stage's output, if this one reads it (repeatable)", addOutput)
    .addOption(jsonOption().hideHelp())
    .addOption(configOption())
    .action(async (dagName: string, stageName: string, { config, date, param = [], item, output }: Options) => {
      const project = await loadProject(config);
      const dag = project.dag(dagName);
      const stage = stageNamed(dag, stageName);
      if (!runsPod(stage)) throw new SparkdagError(`"${stageName}" runs no pod. Name a spark or container stage.`);
      if (Boolean(stage.options.forEach) !== (item !== undefined)) {
        const cause = item === undefined ? 'has forEach, so it needs' : 'has no forEach, so it takes no';
        command.error(`error: "${stageName}" ${cause} --item.`);
      }
      const calendar = calendarOf(dag);
      const tick = date === undefined ? latestTick(calendar, Date.now()) : tickOn(calendar, date);
      const run = identify(project.name, dag, tick, parseParams(dag, paramsFromText(dag, param)));
      const { cluster, namespace } = targetOf(project.config, dag, stage);
      const attempt = {
        ...PREVIEW_ATTEMPT,
        namespace: namespace ?? project.config.clusters?.[cluster]?.namespace ?? 'default',
        readFile: project.readFile,
        item,
        outputs: output,
      };
      try {
        printManifests(renderStage(project.config, dag, stage, run, attempt));
      } catch (error) {
        const reason = messageOf(error).replace('Add that stage to `after`', 'Give it with --output STAGE=JSON');
        throw new SparkdagError(`Cannot render ${dagName}.${stageName}: ${reason}`);
      }
    });
};
