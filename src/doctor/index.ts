import type { Session } from '../client/session.ts';
import type { Project } from '../config/project.ts';
import { Clusters } from '../kubernetes/clusters.ts';
import { messageOf } from '../problems.ts';
import { connectTemporal } from '../temporal/connection.ts';
import { checkAdmission } from './admission.ts';
import { checkConfig } from './config.ts';
import { type Finding, failure, groupBy, unchecked } from './finding.ts';
import { checkNodes } from './nodes.ts';
import { checkClusterPermissions, checkDriverPermissions, checkWorkerPermissions } from './permissions.ts';
import { checkQuota } from './quota.ts';
import { checkReferences } from './references.ts';
import { checkAlerts, smokeTest } from './smoke.ts';
import { checkTemporal } from './temporal.ts';
import { checkKubernetesVersion, checkSparkVersions } from './versions.ts';
import { podStages, workloadsIn } from './workloads.ts';

export interface GroupFinding extends Finding {
  /** What it is about, such as `Temporal` or `Namespace etl of cluster default`. */
  group: string;
}

const NAMESPACE_CHECKS = [checkWorkerPermissions, checkDriverPermissions, checkAdmission, checkQuota, checkReferences];

const under = (group: string, findings: Finding[]): GroupFinding[] => findings.map((each) => ({ group, ...each }));

/** Every finding, as it is made. Without `smoke` nothing is created and nothing is sent. */
export async function* examine(project: Project, { smoke = false }): AsyncGenerator<GroupFinding> {
  const clusters = new Clusters(project);
  let session: Session | undefined;
  try {
    yield* under('Config', checkConfig(project));
    const temporal = await connectTemporal(project.sandbox).then(
      (client) => {
        session = { project, temporal: client };
        return checkTemporal(session);
      },
      (error: unknown) => [
        unreachable(error, 'Set TEMPORAL_ADDRESS, and TEMPORAL_API_KEY or TEMPORAL_TLS_* if needed.'),
      ],
    );
    yield* under('Temporal', temporal);
    const used = podStages(project).map(({ cluster }) => cluster);
    for (const name of new Set(used.length > 0 ? used : ['default'])) yield* examineCluster(project, clusters, name);
    if (!smoke) return;
    if (session && temporal.every(({ status }) => status !== 'error')) {
      for await (const finding of smokeTest(session, clusters)) yield { group: 'Smoke test', ...finding };
    } else yield* under('Smoke test', [unchecked('No job was run.', 'Fix the errors under Temporal first.')]);
    yield* under('Smoke test', await checkAlerts(project));
  } finally {
    await Promise.all([clusters.close(), session?.temporal.connection.close()]);
  }
}

/** These errors end with a next step of their own, which is then the fix. */
function unreachable(error: unknown, fix: string): Finding {
  const [, cause, next] = /^(.*\.) ([A-Z][^.]*\.)$/s.exec(messageOf(error)) ?? [];
  return failure(cause ?? messageOf(error), next ?? fix);
}

async function* examineCluster(project: Project, clusters: Clusters, name: string): AsyncGenerator<GroupFinding> {
  const group = `Cluster ${name}`;
  let version: string;
  try {
    const { api } = await clusters.get(name);
    // Anyone may read the version, so it proves nothing of the credentials.
    await api.request('GET', '/api', { tries: 2 });
    version = (await api.request<{ gitVersion: string }>('GET', '/version')).gitVersion;
  } catch (error) {
    yield { group, ...unreachable(error, `Check KUBECONFIG and its credentials, or clusters.${name} in the config.`) };
    return;
  }
  const cluster = await clusters.get(name);
  const workloads = workloadsIn(project, cluster);
  yield* under(group, await checkClusterPermissions(cluster.api));
  yield* under(group, [checkKubernetesVersion(version), ...checkSparkVersions(workloads)]);
  yield* under(group, await checkNodes(cluster, workloads));

  const places = groupBy(workloads, ({ namespace }) => namespace).map((here) => ({
    cluster,
    namespace: here[0].namespace,
    workloads: here,
  }));
  for (const place of places.length > 0 ? places : [{ cluster, namespace: cluster.namespace, workloads }]) {
    const findings = await Promise.all(NAMESPACE_CHECKS.map((check) => check(place)));
    yield* under(`Namespace ${place.namespace} of cluster ${name}`, findings.flat());
  }
}
