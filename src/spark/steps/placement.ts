import type { V1NodeSelectorRequirement, V1NodeSelectorTerm, V1PodSpec, V1Toleration } from '@kubernetes/client-node';
import type { Draft, Step } from '../draft.ts';
import type { PodOptions } from '../fields.ts';
import { mostExecutors } from '../job.ts';
import { K8S, ROLES, type Role, SHARED_NODE_SELECTOR } from '../keys.ts';
import type { SpotNodes } from '../options.ts';
import { append } from '../pod-template.ts';

type Marks = Exclude<SpotNodes, string>;
type Placement = NonNullable<PodOptions['placement']>;

const labelledAndTainted = (key: string, value: string): Marks => ({
  labels: { [key]: value },
  taints: [{ key, value, effect: 'NoSchedule' }],
});

const PROVIDERS: Record<Extract<SpotNodes, string>, Marks> = {
  gke: labelledAndTainted('cloud.google.com/gke-spot', 'true'),
  eks: { labels: { 'eks.amazonaws.com/capacityType': 'SPOT' } },
  karpenter: { labels: { 'karpenter.sh/capacity-type': 'spot' } },
  aks: labelledAndTainted('kubernetes.azure.com/scalesetpriority', 'spot'),
};

const ALL_PROVIDERS: Marks = {
  labels: Object.assign({}, ...Object.values(PROVIDERS).map(({ labels }) => labels)),
  taints: Object.values(PROVIDERS).flatMap(({ taints }) => taints ?? []),
};

export const marksOf = (spot: SpotNodes = ALL_PROVIDERS): Marks => (typeof spot === 'string' ? PROVIDERS[spot] : spot);

const requirements = ({ labels }: Marks, operator: 'In' | 'NotIn'): V1NodeSelectorRequirement[] =>
  Object.entries(labels).map(([key, value]) => ({ key, operator, values: [value] }));

const tolerationsFor = ({ taints = [] }: Marks): V1Toleration[] =>
  taints.map((taint) => ({ ...taint, operator: taint.value === undefined ? 'Exists' : 'Equal' }));

function nodeAffinityOf(spec: V1PodSpec) {
  spec.affinity ??= {};
  spec.affinity.nodeAffinity ??= {};
  return spec.affinity.nodeAffinity;
}

const requiredTerms = (spec: V1PodSpec): V1NodeSelectorTerm[] =>
  spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];

/** A node must match any one term, so each of the user's terms is joined with each of ours. */
function requireAny(spec: V1PodSpec, alternatives: V1NodeSelectorRequirement[][]): void {
  const theirs = requiredTerms(spec);
  const nodeSelectorTerms = (theirs.length > 0 ? theirs : [{}]).flatMap((term) =>
    alternatives.map((ours) => ({ ...term, matchExpressions: [...(term.matchExpressions ?? []), ...ours] })),
  );
  nodeAffinityOf(spec).requiredDuringSchedulingIgnoredDuringExecution = { nodeSelectorTerms };
}

function place(spec: V1PodSpec, placement: Placement, marks: Marks): void {
  if (placement === 'any') return;
  const wantsSpot = placement.endsWith('spot');
  const alternatives = wantsSpot ? requirements(marks, 'In').map((one) => [one]) : [requirements(marks, 'NotIn')];
  if (wantsSpot) append(spec, 'tolerations', ...tolerationsFor(marks));
  if (placement.startsWith('prefer-')) {
    const preferences = alternatives.map((matchExpressions) => ({ weight: 100, preference: { matchExpressions } }));
    append(nodeAffinityOf(spec), 'preferredDuringSchedulingIgnoredDuringExecution', ...preferences);
  } else {
    requireAny(spec, alternatives);
  }
}

/** Drops the user's own demands for a spot node, which no on-demand node could meet. */
function releaseFromSpot(draft: Draft, role: Role, { labels }: Marks): void {
  const { conf } = draft;
  const { spec } = draft[role];
  for (const [label, value] of Object.entries(labels)) {
    if (conf.get(SHARED_NODE_SELECTOR + label) === value) {
      conf.delete(SHARED_NODE_SELECTOR + label);
      for (const each of ROLES) conf.setDefaults({ [`${K8S}.${each}.node.selector.${label}`]: value });
    }
    const key = `${K8S}.${role}.node.selector.${label}`;
    if (conf.get(key) === value) conf.delete(key);
    if (spec.nodeSelector?.[label] === value) delete spec.nodeSelector[label];
  }
  for (const term of requiredTerms(spec)) {
    term.matchExpressions = (term.matchExpressions ?? []).filter(
      ({ key, operator, values }) => !(operator === 'In' && values?.every((value) => value === labels[key])),
    );
  }
}

function placeRole(draft: Draft, role: Role, fallback: Placement, isForced: boolean): Placement {
  const marks = marksOf(draft.spot);
  if (isForced) releaseFromSpot(draft, role, marks);
  const placement = isForced ? 'on-demand' : (draft.job.options[role]?.placement ?? fallback);
  place(draft[role].spec, placement, marks);
  return placement;
}

export const placeDriver: Step = (draft) => {
  const { adjustments, repeatable } = draft.attempt;
  placeRole(draft, 'driver', 'prefer-on-demand', adjustments.onDemand || !repeatable);
  draft.driver.metadata.annotations = {
    'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
    'karpenter.sh/do-not-disrupt': 'true',
    ...draft.driver.metadata.annotations,
  };
};

export const placeExecutors: Step = (draft) => {
  const placement = placeRole(draft, 'executor', 'any', draft.attempt.adjustments.onDemand ?? false);
  if (!placement.endsWith('spot')) return;
  const executors = mostExecutors(draft.conf);
  draft.conf.setDefaults({
    'spark.decommission.enabled': true,
    'spark.storage.decommission.enabled': true,
    'spark.storage.decommission.shuffleBlocks.enabled': true,
    'spark.storage.decommission.rddBlocks.enabled': true,
    'spark.stage.ignoreDecommissionFetchFailure': true,
    // Spark counts a reclaimed executor as failed. This outlasts losing all of them, but not a crash loop.
    'spark.executor.maxNumFailures': Number.isFinite(executors) ? Math.max(20, 4 * executors) : undefined,
    'spark.executor.failuresValidityInterval': '10m',
  });
};
