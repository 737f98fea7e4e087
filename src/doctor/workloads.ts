import type { KubernetesObject, V1ConfigMap, V1Pod } from '@kubernetes/client-node';
import { parse } from 'yaml';
import type { Project } from '../config/project.ts';
import type { Dag, StageDefinition } from '../dag/define.ts';
import { clusterOf, containerLevels, policyLevels, sparkLevels } from '../dag/levels.ts';
import { COMPUTED_FIELDS } from '../dag/options.ts';
import { runsPod } from '../dag/plan.ts';
import { renderStage } from '../dag/render.ts';
import { targetOf } from '../dag/targets.ts';
import type { Cluster } from '../kubernetes/clusters.ts';
import { type Job, resolveJob } from '../spark/job.ts';

/** What one stage would put in a cluster. */
export interface Workload {
  /** `<dag>.<stage>`. */
  name: string;
  namespace: string;
  pod: V1Pod;
  companions: KubernetesObject[];
  /** Absent for a container stage. */
  job?: Job;
  executorTemplate?: V1Pod;
}

/** One namespace of one cluster, and the stages that run there. */
export interface Place {
  cluster: Cluster;
  namespace: string;
  workloads: Workload[];
}

const EPOCH = new Date(0).toISOString();

/** The stages of valid DAGs and jobs that run a pod. */
export const podStages = (project: Project): { dag: Dag; stage: StageDefinition; cluster: string }[] =>
  [...project.dags, ...project.jobs]
    .filter((dag) => project.isValid(dag))
    .flatMap((dag) =>
      dag.stages.filter(runsPod).map((stage) => ({ dag, stage, cluster: clusterOf(project.config, dag, stage) })),
    );

/** Generated stages often differ only in their names and arguments, which no check reads. Those are rendered once. */
export function workloadsIn(project: Project, cluster: Cluster): Workload[] {
  const rendered = new Map<string, Omit<Workload, 'name'>>();
  return podStages(project)
    .filter((each) => each.cluster === cluster.name)
    .map(({ dag, stage }) => {
      const levels = (stage.kind === 'spark' ? sparkLevels : containerLevels)(project.config, dag, stage);
      // A job that may not restart is placed differently.
      const restart = policyLevels(project.config, dag, stage, 'restart');
      const key = JSON.stringify([stage.kind, restart, levels.map((level) => ({ ...level, args: undefined }))]);
      const workload = rendered.get(key) ?? workloadOf(project, cluster, dag, stage);
      rendered.set(key, workload);
      return { ...workload, name: `${dag.name}.${stage.name}` };
    });
}

function workloadOf(
  { config, readFile }: Project,
  cluster: Cluster,
  dag: Dag,
  stage: StageDefinition,
): Omit<Workload, 'name'> {
  const namespace = targetOf(config, dag, stage).namespace ?? cluster.namespace;
  // A function of the run may need params or outputs, and there is no run.
  const computed = COMPUTED_FIELDS.filter((field) => typeof stage.options[field] === 'function');
  const options = { ...stage.options, ...Object.fromEntries(computed.map((field) => [field, undefined])) };
  const interval = { start: EPOCH, end: EPOCH };
  const run = { dag: dag.name, key: 'doctor', date: '1970-01-01', tick: EPOCH, interval, timeZone: 'UTC', params: {} };
  const attempt = { id: 'doctor', installation: 'doctor', workflowId: 'doctor', namespace, readFile };
  const { pod, companions } = renderStage(config, dag, { ...stage, options }, run, attempt);
  const template = companions.map((each) => (each as V1ConfigMap).data?.['podspec-configmap-key']).find(Boolean);
  return {
    namespace,
    pod,
    companions,
    ...(stage.kind === 'spark' && { job: resolveJob(sparkLevels(config, dag, stage)) }),
    ...(template && { executorTemplate: parse(template) }),
  };
}
