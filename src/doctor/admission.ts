import type { V1Pod } from '@kubernetes/client-node';
import { corePath, hasStatus } from '../kubernetes/api.ts';
import { attempt, byMistake, type Finding, failure, groupBy, orElse, type StageFinding, unchecked } from './finding.ts';
import type { Place } from './workloads.ts';

const FIXES: [RegExp, string][] = [
  [/violates PodSecurity/, "Set `restricted: true` and use no hostPath, or lower the namespace's Pod Security level."],
  [
    /serviceaccount ".*" not found/,
    "Create the account, as the chart's jobs.serviceAccount does, or fix `serviceAccount`.",
  ],
  [/^namespaces ".*" not found/, "Create the namespace, or set the chart's jobs.createNamespaces."],
  [/no PriorityClass/, "Create the class, as the chart's jobs.priorityClass does, or fix `priorityClassName`."],
  [/failed quota/, 'Set `guaranteed: true` or `cpuLimit`, and in a container stage `cpu` and `memory`.'],
  [/usage per (Container|Pod)|limit to request ratio/i, "Fit the pod's size to the namespace's LimitRange."],
];

/** What admission looks at. Stages that agree in it need only one request. */
const shapeOf = ({ spec }: V1Pod): string =>
  JSON.stringify({
    ...spec,
    volumes: spec?.volumes?.map(Object.keys),
    containers: spec?.containers.map(({ image, resources, securityContext }) => [image, resources, securityContext]),
  });

/** Has the API server judge each stage's pod in a dry run, which creates nothing. */
export function checkAdmission({ cluster, namespace, workloads }: Place): Promise<Finding[]> {
  return attempt('that the pods are admitted', async () => {
    const findings: StageFinding[] = [];
    for (const same of groupBy(workloads, ({ pod }) => shapeOf(pod))) {
      const finding = await cluster.api.create(corePath(namespace, 'pods'), same[0].pod, { dryRun: 'All' }).then(
        () => undefined,
        (error: unknown) => judge(error),
      );
      if (finding) findings.push(...same.map(({ name }) => ({ ...finding, stage: name })));
    }
    if (workloads.length === 0) return [];
    return orElse(byMistake(findings), "In a dry run the API server admits every stage's pod.");
  });
}

function judge(error: unknown): Finding {
  if (!hasStatus(error, 400, 403, 404, 422) || /cannot create resource/.test(error.message)) throw error;
  const reason = error.message.replace(/^pods? "[^"]*" is (forbidden|invalid): /i, '');
  if (/exceeded quota|status unknown for quota/.test(reason))
    return unchecked('the quota has no room for a dry run of the pod.', 'Check again when the quota has room.');
  const fix = FIXES.find(([pattern]) => pattern.test(reason))?.[1];
  return failure(`the pod is refused: ${reason}`, fix ?? 'Change the stage to suit. `sparkdag render` prints its pod.');
}
