import type { V1Node, V1NodeSelectorRequirement, V1PodSpec, V1Taint, V1Toleration } from '@kubernetes/client-node';
import type { Cluster } from '../kubernetes/clusters.ts';
import { K8S, SHARED_NODE_SELECTOR } from '../spark/keys.ts';
import { marksOf } from '../spark/steps/placement.ts';
import { attempt, byMistake, type Finding, listed, ok, type StageFinding, warning } from './finding.ts';
import type { Workload } from './workloads.ts';

const UNLESS_AUTOSCALED = 'Ignore this if an autoscaler adds such nodes when they are needed.';

function meets({ key, operator, values = [] }: V1NodeSelectorRequirement, labels: Record<string, string>): boolean {
  const value = labels[key];
  if (operator === 'In' || operator === 'NotIn') return values.includes(value as string) === (operator === 'In');
  if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
  return operator === 'Gt' ? Number(value) > Number(values[0]) : Number(value) < Number(values[0]);
}

function selects(spec: Partial<V1PodSpec>, { metadata: { labels = {} } = {} }: V1Node): boolean {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [{}];
  return (
    Object.entries(spec.nodeSelector ?? {}).every(([key, value]) => labels[key] === value) &&
    terms.some(({ matchExpressions = [] }) => matchExpressions.every((requirement) => meets(requirement, labels)))
  );
}

const tolerates = (toleration: V1Toleration, taint: V1Taint): boolean =>
  (!toleration.effect || toleration.effect === taint.effect) &&
  (!toleration.key || toleration.key === taint.key) &&
  (toleration.operator === 'Exists' || (toleration.value ?? '') === (taint.value ?? ''));

const barring = ({ tolerations = [] }: Partial<V1PodSpec>, node: V1Node): V1Taint[] =>
  (node.spec?.taints ?? []).filter(
    (taint) => taint.effect !== 'PreferNoSchedule' && !tolerations.some((each) => tolerates(each, taint)),
  );

/** What decides the nodes of a stage's pods, by what a message calls them. */
function specsOf({ pod, job, executorTemplate }: Workload): [string, Partial<V1PodSpec>][] {
  if (!job) return [['its pod', pod.spec ?? {}]];
  const nodeSelector = {
    ...executorTemplate?.spec?.nodeSelector,
    ...job.conf.under(SHARED_NODE_SELECTOR),
    ...job.conf.under(`${K8S}.executor.node.selector.`),
  };
  return [
    ['its driver', pod.spec ?? {}],
    ['its executors', { ...executorTemplate?.spec, nodeSelector }],
  ];
}

function placeable(workload: Workload, nodes: V1Node[]): StageFinding[] {
  return specsOf(workload).flatMap(([pods, spec]) => {
    const selected = nodes.filter((node) => selects(spec, node));
    if (selected.some((node) => barring(spec, node).length === 0)) return [];
    const taints = listed(selected.flatMap((node) => barring(spec, node).map(({ key }) => key)));
    const finding = taints
      ? warning(
          `every node for ${pods} has a taint that is not tolerated (${taints}).`,
          `Add it to \`tolerations\`, or to the cluster's \`spot.taints\`. ${UNLESS_AUTOSCALED}`,
        )
      : warning(
          `no node has the labels that the placement and selectors of ${pods} ask for.`,
          `Label the nodes, or change \`placement\` or \`nodeSelector\`. ${UNLESS_AUTOSCALED}`,
        );
    return { ...finding, stage: workload.name };
  });
}

/** Whether spot nodes can be told from others, and whether each stage has a node that it may run on. */
export function checkNodes({ api, options, name }: Cluster, workloads: readonly Workload[]): Promise<Finding[]> {
  return attempt("the nodes' spot labels", async () => {
    const { items: nodes } = await api.list<V1Node>('/api/v1/nodes');
    const labels = Object.entries(marksOf(options.spot).labels);
    const spot = nodes.filter(({ metadata }) =>
      labels.some(([key, value]) => metadata?.labels?.[key] === value),
    ).length;
    const wantsSpot = workloads.some(({ job }) =>
      [job?.options.driver, job?.options.executor].some((role) => role?.placement?.endsWith('spot')),
    );
    let census = ok(`Nodes: ${spot} spot, ${nodes.length - spot} on demand.`);
    if (spot === 0 && (wantsSpot || options.spot)) {
      census = warning(
        `No node has a spot label (${labels.map((label) => label.join('=')).join(', ')}).`,
        `Set clusters.${name}.spot to { labels, taints } as your spot nodes have them. ${UNLESS_AUTOSCALED}`,
      );
    } else if (spot > 0 && spot === nodes.length) {
      census = warning(
        'Every node is a spot node, so a job that keeps being preempted has nowhere to move to.',
        `Add on-demand nodes. ${UNLESS_AUTOSCALED}`,
      );
    }
    return [census, ...byMistake(workloads.flatMap((workload) => placeable(workload, nodes)))];
  });
}
