import { ANNOTATIONS, LABELS } from '../labels.ts';
import { kubernetesName, labelValue, shortHash } from '../names.ts';
import { formatProblem, SparkdagError } from '../problems.ts';
import { restartPolicyOf } from '../restart/options.ts';
import type { Adjustments, AttemptContext, Manifests } from '../spark/attempt.ts';
import { containerOptionsSchema, type SpotNodes, sparkOptionsSchema } from '../spark/options.ts';
import { renderContainerJob, renderSparkJob } from '../spark/render.ts';
import type { Dag, Run, StageDefinition } from './define.ts';
import { clusterOf, containerLevels, hasComputedFields, type Inherited, policyLevels, sparkLevels } from './levels.ts';
import type { Json, RunIdentity } from './plan.ts';
import { itemText, unitName } from './state.ts';
import { problemsOf, suggestion } from './zod-problems.ts';

/** The outputs of earlier stages, by name. A stage that has none has `null`. */
export type Outputs = Record<string, Json>;

export interface StageAttempt extends Pick<AttemptContext, 'namespace' | 'image' | 'readFile' | 'variables'> {
  id: string;
  installation: string;
  workflowId: string;
  item?: Json | undefined;
  outputs?: Outputs;
  adjustments?: Adjustments | undefined;
}

export function stageNamed(dag: Dag, name: string): StageDefinition {
  const stage = dag.stages.find((candidate) => candidate.name === name);
  if (stage) return stage;
  const names = dag.stages.map((candidate) => candidate.name);
  throw new SparkdagError(
    `"${dag.name}" has no stage "${name}".${suggestion(name, names) || ` Its stages are: ${names.slice(0, 30).join(', ')}.`}`,
  );
}

/** What users' functions get. */
export function runContext(
  { dag, date, interval, timeZone, params }: RunIdentity,
  item?: Json,
  outputs: Outputs = {},
): Run<unknown, never> {
  const output = ({ name }: { name: string }) => {
    if (Object.hasOwn(outputs, name)) return (outputs[name] ?? undefined) as never;
    throw new SparkdagError(`The output of "${name}" is not known here. Add that stage to \`after\`.`);
  };
  return { dag, date, interval, timeZone, params, item: item as never, output };
}

/** The name is the lock: it depends on nothing but which work the pod does. */
const podNameOf = (run: RunIdentity, stage: string, item: Json | undefined): string =>
  kubernetesName([run.dag, stage, item === undefined ? run.date : itemText(item)].join('-'), 63, [
    run.key,
    stage,
    item === undefined ? [] : [item],
  ]);

/** The Kubernetes objects of one attempt at a `spark` or `container` stage. */
export function renderStage(
  config: Inherited & { clusters?: Record<string, { spot?: SpotNodes | undefined }> | undefined },
  dag: Dag,
  stage: StageDefinition,
  run: RunIdentity,
  { id, installation, workflowId, item, outputs, adjustments = {}, ...place }: StageAttempt,
): Manifests {
  const attempt: AttemptContext = {
    ...place,
    name: `${run.dag}.${unitName(stage.name, item)}`,
    podName: podNameOf(run, stage.name, item),
    appId: `spark-${shortHash(id, 32)}`,
    labels: {
      [LABELS.installation]: installation,
      [LABELS.dag]: labelValue(run.dag),
      [LABELS.stage]: labelValue(stage.name),
      [LABELS.date]: run.date,
      [LABELS.attempt]: id,
    },
    annotations: { [ANNOTATIONS.workflowId]: workflowId },
    timeZone: run.submitted ? undefined : run.timeZone,
    adjustments,
    repeatable: restartPolicyOf(policyLevels(config, dag, stage, 'restart')).mode !== 'never',
  };
  const spot = config.clusters?.[clusterOf(config, dag, stage)]?.spot;
  const context = runContext(run, item, outputs);
  const checked = <Level>(levels: Level[], schema: Parameters<typeof problemsOf>[0]): Level[] => {
    const problems = hasComputedFields(stage) ? problemsOf(schema, levels.at(-1), `${dag.name}.${stage.name}`) : [];
    if (problems.length > 0) throw new SparkdagError(problems.map(formatProblem).join('; '));
    return levels;
  };
  return stage.kind === 'spark'
    ? renderSparkJob(checked(sparkLevels(config, dag, stage, context), sparkOptionsSchema), attempt, spot)
    : renderContainerJob(checked(containerLevels(config, dag, stage, context), containerOptionsSchema), attempt, spot);
}
