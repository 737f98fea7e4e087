import type { Config } from '../config/define.ts';
import type { Recovery, Trouble } from '../dag/events.ts';
import { alertPolicySchema, dagSchema } from '../dag/options.ts';
import { INTERNAL_TYPES } from '../dag/protocol.ts';
import { mergeLevels } from '../merge.ts';
import { shortHash } from '../names.ts';
import type { AlertChannel, Severity } from './channel.ts';
import { RANK, type Raise, type Recipient, subjectOf } from './incident.ts';
import { channelsOf } from './send.ts';
import { headOf, tailOf } from './text.ts';

const MESSAGE_LENGTH = 2000;
const EVIDENCE_LENGTH = 3000;

/** An event with no severity here takes the policy's. */
const EVENTS: Record<Trouble['event'], { headline: string; severity?: Severity }> = {
  'dag-invalid': { headline: 'Invalid DAG' },
  'stage-failed': { headline: 'Stage failed' },
  'run-failed': { headline: 'Run failed' },
  'deadline-missed': { headline: 'Deadline missed' },
  'tick-skipped': { headline: 'Tick skipped', severity: 'warning' },
  'first-failure': { headline: 'Failed and retrying', severity: 'warning' },
  'repeated-preemption': { headline: 'Preempted repeatedly', severity: 'warning' },
  stuck: { headline: 'Stuck', severity: 'warning' },
  slow: { headline: 'Slower than usual', severity: 'warning' },
};

/** The workflow that holds the alerts of one run, however often it is started, or those of the DAG itself. */
export const incidentId = (installation: string, { dag, run }: Recovery): string =>
  [INTERNAL_TYPES.alert, installation, dag, ...(run ? [run.key] : [])].join(':');

/** The alert for a trouble, and who may get it. A muted one has no recipients. */
export function applyPolicy(project: { name: string; config: Config }, trouble: Trouble): Raise {
  const { event, dag, run, stage, cause } = trouble;
  const { severity = 'critical', mute = [], tags } = policyOf(project.config, trouble);
  const identity = [project.name, dag, run?.key, event, event === 'run-failed' ? undefined : stage];
  const isWanted = (channel: AlertChannel) =>
    !mute.includes(event) &&
    (channel.events?.includes(event) ?? true) &&
    (channel.tags?.some((tag) => tags.includes(tag)) ?? true);
  const recoveriesOf = ({ recoveries, events }: AlertChannel): Recipient['recoveries'] => {
    if (recoveries === 'always') return 'each';
    return mute.includes('recovered') || events?.includes('recovered') === false ? 'none' : (recoveries ?? 'each');
  };
  return {
    alert: {
      key: `sparkdag-${shortHash(identity, 24)}`,
      event,
      severity: EVENTS[event].severity ?? severity,
      ...{ installation: project.name, dag, date: run?.date, stage, tags, cause },
      title: `${EVENTS[event].headline}: ${subjectOf({ dag, date: run?.date, stage })}`,
      message: headOf(trouble.message, MESSAGE_LENGTH),
      evidence: trouble.evidence && tailOf(trouble.evidence, EVIDENCE_LENGTH),
      nextStep: headOf(trouble.nextStep, MESSAGE_LENGTH),
    },
    recipients: [...channelsOf(project.config)]
      .filter(([, channel]) => isWanted(channel))
      .map(([name, channel]) => ({
        channel: name,
        severities: channel.severities,
        resendMs: channel.resendMs,
        recoveries: recoveriesOf(channel),
      })),
  };
}

/** Of the stages that share one trouble, the one whose policy tells the most people. */
export function loudestStage(config: Config, trouble: Trouble, stages: string[]): string | undefined {
  const ranked = stages.map((stage) => {
    const { severity = 'critical', mute = [] } = policyOf(config, { ...trouble, stage });
    return { stage, rank: mute.includes(trouble.event) ? -1 : RANK[severity] };
  });
  return ranked.sort((a, b) => b.rank - a.rank)[0]?.stage;
}

/** The DAG may be gone or invalid, and its alerts matter most then, so whatever cannot be read is left out. */
function policyOf(config: Config, trouble: Trouble) {
  const dag = config.dags?.find(({ name }) => name === trouble.dag);
  const stage = dag?.stages.find(({ name }) => name === trouble.stage);
  const levels = [config.defaults, dag?.options?.defaults, stage?.options].map((level) => ({
    alerts: alertPolicySchema.nullable().safeParse(level?.alerts).data,
  }));
  return { ...mergeLevels(levels).alerts, tags: dagSchema.shape.tags.safeParse(dag?.options?.tags).data ?? [] };
}
