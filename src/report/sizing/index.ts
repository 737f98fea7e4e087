import { posix } from 'node:path';
import type { Session } from '../../client/session.ts';
import type { Project } from '../../config/project.ts';
import { sparkLevels } from '../../dag/levels.ts';
import type { RunResult } from '../../dag/protocol.ts';
import { type StageState, unitName, unitsOf } from '../../dag/state.ts';
import { mapLimited } from '../../map-limited.ts';
import { mergeLevels } from '../../merge.ts';
import { messageOf, SparkdagError } from '../../problems.ts';
import type { SparkOptions } from '../../spark/options.ts';
import { describeSparkJob } from '../../spark/render.ts';
import { advise } from './advice.ts';
import { readEventLog } from './event-log.ts';
import type { Evidence, StageSizing } from './sizing.ts';
import { type EventLogStore, openStore } from './stores.ts';

export { sizingHtml, sizingText } from './format.ts';
export type { StageSizing } from './sizing.ts';

const LOGS_AT_ONCE = 4;

/** How each Spark stage that ran used its memory, from Spark's event logs. A log that cannot be read becomes a note. */
export async function sizingOf({ project }: Session, { plan, state }: RunResult): Promise<StageSizing[]> {
  const sizings: StageSizing[] = [];
  for (const [index, stage] of state.stages.entries()) {
    const attempts = plan.stages[index]?.kind === 'spark' ? attemptsOf(stage) : [];
    if (attempts.length === 0) continue;
    let store: EventLogStore;
    try {
      store = await storeOf(project, plan.run.dag, stage.name);
    } catch (error) {
      sizings.push({ stage: stage.name, suggestions: [], notes: [`Nothing was measured: ${messageOf(error)}.`] });
      continue;
    }
    const evidence = await mapLimited(attempts, LOGS_AT_ONCE, async ({ appId, ...attempt }): Promise<Evidence> => {
      if (!appId) return { ...attempt, gap: 'is unknown, as the run no longer names it' };
      return { ...attempt, ...(await readEventLog(store, appId)) };
    });
    store.close();
    const isWhole = unitsOf(stage).every((unit) => unit.attempts.at(-1)?.verdict?.cause === 'succeeded');
    sizings.push(advise(stage.name, evidence, stage.status === 'succeeded' && isWhole));
  }
  return sizings;
}

const attemptsOf = (stage: StageState) =>
  unitsOf(stage).flatMap(({ attempts, item }) =>
    attempts
      .filter(({ pod, verdict }) => (pod && !verdict?.neverRan) || verdict?.cause === 'succeeded')
      .map((attempt) => ({
        appId: attempt.pod?.appId,
        label: `attempt ${attempt.number}${item === undefined ? '' : ` of ${unitName(stage.name, item)}`}`,
        cause: attempt.verdict?.cause,
        isLatest: attempt === attempts.at(-1),
      })),
  );

async function storeOf(project: Project, dagName: string, stageName: string): Promise<EventLogStore> {
  const dag = project.dags.find(({ name }) => name === dagName);
  const stage = dag?.stages.find(({ name }) => name === stageName);
  if (!dag || !stage) throw new SparkdagError('the config does not define this stage');
  const levels = sparkLevels(project.config, dag, stage);
  const { conf } = describeSparkJob(levels);
  const dir = conf['spark.eventLog.dir'];
  if (!dir || conf['spark.eventLog.enabled']?.trim().toLowerCase() !== 'true')
    throw new SparkdagError("the stage writes no event log. Set `eventLog`, such as 's3a://lake/spark-events'");
  return openStore(onHost(dir.replace(/^file:\/+/, '/'), mergeLevels(levels) as SparkOptions), conf);
}

/** A folder in the driver's pod, as its node names it where a hostPath volume holds it. */
function onHost(dir: string, job: SparkOptions): string {
  for (const volume of Object.values({ ...job.volumes, ...job.driver?.volumes })) {
    if (!dir.startsWith('/') || !volume?.hostPath || !volume.mountPath) continue;
    const inside = posix.relative(volume.mountPath, dir);
    if (inside.split('/')[0] !== '..') return posix.join(volume.hostPath.path, volume.subPath ?? '', inside);
  }
  return dir;
}
