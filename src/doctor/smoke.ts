import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { sendTestAlert } from '../alerts/test-alert.ts';
import { cancelRun } from '../client/command.ts';
import { readRun, resultOf, waitForRun } from '../client/inspect.ts';
import { explainGrpc, type Session } from '../client/session.ts';
import { forgetSucceededJob, submitJob } from '../client/submit.ts';
import type { Project } from '../config/project.ts';
import type { PodRef } from '../dag/state.ts';
import { corePath, hasStatus, type KubeApi } from '../kubernetes/api.ts';
import type { Clusters } from '../kubernetes/clusters.ts';
import { APP_ID_LABEL } from '../labels.ts';
import { messageOf } from '../problems.ts';
import { CAUSES } from '../restart/causes.ts';
import { type Finding, failure, ok, unchecked } from './finding.ts';
import { smokeJob } from './smoke-job.ts';

const LOOK_EVERY_MS = 500;
/** A minute past the job's own limit, which only a worker enforces. */
const GIVE_UP_MS = 16 * 60_000;

/** Has the worker run a small job, takes its driver away once an executor runs, and expects it to succeed anyway. */
export async function* smokeTest(session: Session, clusters: Clusters): AsyncGenerator<Finding> {
  let id: string | undefined;
  try {
    const { job, cluster } = smokeJob(session.project);
    const submitted = await submitJob(session, clusters, job, { cluster });
    id = submitted.id;
    yield ok(`Started ${id} in namespace "${submitted.ref.namespace}".`);
    const signal = AbortSignal.timeout(GIVE_UP_MS);
    const { api } = await clusters.get(cluster);
    const driver = await runningDriver(session, api, id, signal);
    if (driver) yield ok(`Its driver and an executor ran. ${await evict(api, driver)}`);

    const run = await waitForRun(session, id, { signal });
    const [stage] = resultOf(run).state.stages;
    await forgetSucceededJob(session, clusters, submitted);
    const first = stage?.attempts[0]?.verdict?.cause;
    if (run.status !== 'succeeded') {
      const next = stage?.verdict ? `${CAUSES[stage.verdict.cause].next} ` : '';
      const why = stage?.verdict?.message ?? run.failure ?? run.status;
      yield failure(`The job failed: ${why}`, `${next}\`sparkdag status ${id}\` shows more.`);
    } else if (first && CAUSES[first].class === 'loss') {
      yield ok(`The loss was recognised (${first}), and the next attempt succeeded.`);
    } else yield unchecked('The job succeeded before it could be evicted.', 'Run it again to check recovery.');
  } catch (error) {
    if (id) await cancelRun(session, id).catch(() => {});
    const fix = id ? `\`sparkdag status ${id}\` shows how far it got.` : 'Fix the errors above, then run it again.';
    yield failure(`The job could not be run: ${messageOf(explainGrpc(session, error))}`, fix);
  }
}

/** Undefined when the run closes first. */
async function runningDriver(session: Session, api: KubeApi, id: string, signal: AbortSignal) {
  for (; ; await sleep(LOOK_EVERY_MS, undefined, { signal })) {
    const { status, result } = await readRun(session, id);
    if (status !== 'running') return undefined;
    const pod = result?.state.stages[0]?.attempts.at(-1)?.pod;
    if (!pod) continue;
    const { items } = await api.list<V1Pod>(corePath(pod.namespace, 'pods'), {
      labelSelector: `${APP_ID_LABEL}=${pod.appId},spark-role=executor`,
      fieldSelector: 'status.phase=Running',
    });
    if (items.length > 0) return pod;
  }
}

/** The worker's own account may delete pods but not evict them. Both are how clouds take a spot node's pods. */
async function evict(api: KubeApi, { namespace, name, uid }: PodRef): Promise<string> {
  const path = corePath(namespace, 'pods', name);
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await api.request('POST', `${path}/eviction`, { body });
    return 'The driver was then evicted.';
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    await api.delete(path, uid);
    return 'The driver was then deleted, as these credentials may not evict.';
  }
}

export async function checkAlerts(project: Project): Promise<Finding[]> {
  const results = await sendTestAlert(project);
  if (results.length === 0) return [unchecked('No test alert was sent.', 'Add a channel to `alerts`.')];
  return results.map(({ channel, error }) =>
    error === undefined
      ? ok(`The channel ${channel} accepted a test alert.`)
      : failure(
          `The channel ${channel} did not take a test alert: ${error}`,
          "Check its address and credentials. The alert is sent from here, so the worker's variables must be set here.",
        ),
  );
}
