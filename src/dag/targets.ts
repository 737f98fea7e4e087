import { mergeLevels } from '../merge.ts';
import { describeSparkJob } from '../spark/render.ts';
import type { Dag, StageDefinition } from './define.ts';
import { clusterOf, containerLevels, type Inherited, sparkLevels } from './levels.ts';
import { runsPod } from './plan.ts';

/** Where a stage's pod runs. With no namespace it runs in its cluster's. */
export interface Target {
  cluster: string;
  namespace: string | undefined;
}

export function targetOf(config: Inherited, dag: Dag, stage: StageDefinition): Target & { image: string | undefined } {
  const job =
    stage.kind === 'spark'
      ? describeSparkJob(sparkLevels(config, dag, stage))
      : mergeLevels(containerLevels(config, dag, stage));
  return { cluster: clusterOf(config, dag, stage), namespace: job.namespace, image: job.image };
}

/** The distinct places where a DAG runs pods. */
export function targetsOf(config: Inherited, dag: Dag): Target[] {
  const targets = dag.stages.filter(runsPod).map((stage) => targetOf(config, dag, stage));
  return [
    ...new Map(targets.map(({ cluster, namespace }) => [`${cluster}/${namespace}`, { cluster, namespace }])).values(),
  ];
}
