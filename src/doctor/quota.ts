import type { V1Container, V1ResourceQuota } from '@kubernetes/client-node';
import { corePath } from '../kubernetes/api.ts';
import { podMemoryOf } from '../report/sizing/requested.ts';
import { type Job, mostExecutors } from '../spark/job.ts';
import { DYNAMIC, K8S } from '../spark/keys.ts';
import { quantityToMebibytes, toCores } from '../spark/sizes.ts';
import { cpuRequestOf } from '../spark/steps/defaults.ts';
import { attempt, byMistake, type Finding, failure, ok, orElse, unchecked, warning } from './finding.ts';
import type { Place, Workload } from './workloads.ts';

interface Resource {
  /** Its names in a quota's `hard`. */
  names: string[];
  unit: string;
  parse(quantity: string): number;
  ofContainers(containers: V1Container[]): number;
  ofExecutor(job: Job): number;
}

const count = (quantity: string): number => quantityToMebibytes(quantity) * 2 ** 20;
const cores = (quantity: string): number => toCores(quantity) || count(quantity);

function measured(kind: 'requests' | 'limits', name: 'cpu' | 'memory', ofExecutor: Resource['ofExecutor']): Resource {
  const parse = name === 'cpu' ? cores : quantityToMebibytes;
  const amountOf = ({ resources }: V1Container) => resources?.[kind]?.[name] ?? resources?.limits?.[name] ?? 0;
  return {
    names: [`${kind}.${name}`, ...(kind === 'requests' ? [name] : [])],
    unit: name === 'cpu' ? '' : 'Mi',
    parse,
    ofContainers: (containers) => containers.reduce((sum, each) => sum + parse(String(amountOf(each))), 0),
    ofExecutor,
  };
}

function executorCpuLimit({ conf, options }: Job): number {
  const guaranteed = options.guaranteed ? cpuRequestOf(conf, 'executor') : '0';
  return cores(conf.text(`${K8S}.executor.limit.cores`) ?? guaranteed);
}

const RESOURCES: Resource[] = [
  measured('requests', 'cpu', ({ conf }) => cores(cpuRequestOf(conf, 'executor'))),
  measured('limits', 'cpu', executorCpuLimit),
  measured('requests', 'memory', (job) => podMemoryOf(job, 'executor').pod),
  measured('limits', 'memory', (job) => podMemoryOf(job, 'executor').pod),
  { names: ['pods', 'count/pods'], unit: '', parse: count, ofContainers: () => 1, ofExecutor: () => 1 },
];

/** Compares each stage, alone in the namespace, with each ResourceQuota. */
export function checkQuota({ cluster, namespace, workloads }: Place): Promise<Finding[]> {
  return attempt('the quota', async () => {
    const { items } = await cluster.api.list<V1ResourceQuota>(corePath(namespace, 'resourcequotas'));
    if (items.length === 0) return ok('No ResourceQuota limits the namespace.');
    if (workloads.length === 0) return [];
    return orElse(
      items.flatMap((quota) => against(quota, workloads)),
      'Each stage fits in the quota on its own.',
    );
  });
}

function against({ metadata, spec = {} }: V1ResourceQuota, workloads: Workload[]): Finding[] {
  const quota = `the quota "${metadata?.name}"`;
  if (spec.scopes?.length || spec.scopeSelector)
    return [unchecked(`Stages were not compared with ${quota}, as it has scopes.`, 'Compare them by hand.')];
  const findings = Object.entries(spec.hard ?? {}).flatMap(([name, hard]) => {
    const resource = RESOURCES.find(({ names }) => names.includes(name));
    if (!resource) return [];
    const limit = { name, hard, quota, resource };
    return workloads.flatMap((workload) =>
      fit(workload, limit).map((finding) => ({ ...finding, stage: workload.name })),
    );
  });
  return byMistake(findings);
}

interface Limit {
  name: string;
  hard: string;
  quota: string;
  resource: Resource;
}

function fit({ pod, job, executorTemplate }: Workload, { name, hard, quota, resource }: Limit): Finding[] {
  const sidecars = executorTemplate?.spec?.containers.slice(1) ?? [];
  const driver = resource.ofContainers(pod.spec?.containers ?? []);
  const executor = job
    ? resource.ofExecutor(job) + (resource.names[0] === 'pods' ? 0 : resource.ofContainers(sidecars))
    : 0;
  const allowed = resource.parse(hard);
  if (Number.isNaN(allowed + driver + executor))
    return [unchecked(`its ${name} cannot be compared with ${hard} in ${quota}.`, 'Compare them by hand.')];
  const most = job ? mostExecutors(job.conf) : 0;
  if (most > 0 && executor === 0) {
    const message = `its executors set no ${name}, so ${quota} refuses them unless a LimitRange sets one.`;
    return [warning(message, 'Set `guaranteed: true`, or `executor.cpuLimit`.')];
  }
  const need = (executors: number) => Number((driver + executors * executor).toFixed(3));
  const excess = (executors: number) =>
    `${job ? `with ${executors} executor${executors === 1 ? '' : 's'} ` : ''}it needs ${need(executors)}${resource.unit} of ${name}, and ${quota} allows ${hard}.`;
  const raise = "Raise the quota (the chart's jobs.quota), or";
  const fewest = Math.min(1, most);
  if (need(fewest) > allowed) return [failure(excess(fewest), `${raise} make the stage's pods smaller.`)];
  // With no maximum, the quota is the maximum that the user chose.
  const wanted = Number.isFinite(most) ? most : (job?.conf.number(`${DYNAMIC}.minExecutors`) ?? 0);
  if (need(wanted) <= allowed) return [];
  return [
    warning(excess(wanted), `${raise} lower \`executor.instances\` to ${Math.floor((allowed - driver) / executor)}.`),
  ];
}
