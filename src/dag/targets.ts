import { type Dag, kindOf, type StageDefinition } from './define.ts';
import type { PodKind } from './kinds/kind.ts';
import { clusterOf, type Inherited } from './levels.ts';
import { runsPod } from './plan.ts';

/** Where a stage's pod runs. With no namespace it runs in its cluster's. */
export interface Target {
  cluster: string;
  namespace: string | undefined;
}

export const targetOf = (
  config: Inherited,
  dag: Dag,
  stage: StageDefinition,
): Target & ReturnType<PodKind['describe']> => ({
  cluster: clusterOf(config, dag, stage),
  ...(kindOf(stage) as PodKind).describe(config, dag, stage),
});

/** The distinct places where a DAG runs pods. */
export function targetsOf(config: Inherited, dag: Dag): Target[] {
  const targets = dag.stages.filter(runsPod).map((stage) => targetOf(config, dag, stage));
  return [
    ...new Map(targets.map(({ cluster, namespace }) => [`${cluster}/${namespace}`, { cluster, namespace }])).values(),
  ];
}
