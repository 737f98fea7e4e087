import { ApplicationFailure, asyncLocalStorage } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { DeliveryError } from '../alerts/channel.ts';
import { type Delivery, type Raise, type Resolution, SIGNALS } from '../alerts/incident.ts';
import { alertDeliveries } from '../alerts/metrics.ts';
import { applyPolicy, incidentId } from '../alerts/policy.ts';
import { channelsOf, trySend } from '../alerts/send.ts';
import { linksOf } from '../client/links.ts';
import type { Recovery, Trouble } from '../dag/events.ts';
import { INTERNAL_TYPES } from '../dag/protocol.ts';
import { toMillis } from '../duration.ts';
import type { Services } from './services.ts';

const RETRY_FOR_MS = toMillis('24h');

export type AlertActivities = ReturnType<typeof alertActivities>;

/** `raiseAlert` and `resolveAlerts` cost one call to Temporal each, and also work outside an activity. */
export function alertActivities(services: Pick<Services, 'project' | 'temporal' | 'logger'>) {
  const { project, temporal, logger } = services;
  const channels = channelsOf(project.config);

  return {
    async raiseAlert(trouble: Trouble): Promise<void> {
      if (channels.size === 0) return;
      const { alert, recipients } = applyPolicy(project, trouble);
      const id = trouble.run?.workflowId;
      // With no execution, the link opens the run's latest, which is the retry once there is one.
      const url = id && linksOf(services, { id, execution: '' }).temporalUi?.replace(/\/$/, '');
      const raise: Raise = { alert: { ...alert, url }, recipients, occurrence: currentOccurrence() };
      await temporal.workflow.signalWithStart(INTERNAL_TYPES.alert, {
        workflowId: incidentId(project.name, trouble),
        taskQueue: project.name,
        signal: SIGNALS.raise,
        signalArgs: [raise],
      });
    },

    async resolveAlerts({ dag, run, ...resolution }: Recovery & Resolution): Promise<void> {
      if (channels.size === 0) return;
      try {
        const incident = temporal.workflow.getHandle(incidentId(project.name, { dag, run }));
        await incident.signal(SIGNALS.resolve, resolution);
      } catch (error) {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      }
    },

    async deliverAlert({ channel, alert, queuedAt, isResend }: Delivery): Promise<void> {
      const target = channels.get(channel);
      // During a rolling deploy another worker may have it, so a missing channel is tried again.
      const failure = target ? await trySend(target, alert) : new DeliveryError('The config has no such channel.');
      const fields = {
        channel,
        event: alert.event,
        dag: alert.dag,
        date: alert.date,
        stage: alert.stage,
        key: alert.key,
      };
      if (!failure) {
        if (isResend) return;
        alertDeliveries.inc({ channel, outcome: 'delivered' });
        return logger.info(fields, 'alert delivered');
      }
      const isDropped = failure.retry.isPointless || Date.now() - queuedAt > RETRY_FOR_MS;
      alertDeliveries.inc({ channel, outcome: isDropped ? 'dropped' : 'failed' });
      if (isDropped) logger.error({ ...fields, reason: failure.message }, 'alert dropped');
      else logger.warn({ ...fields, reason: failure.message }, 'alert not delivered yet');
      throw ApplicationFailure.create({
        type: 'AlertNotDelivered',
        message: `${channel}: ${failure.message}`,
        nonRetryable: isDropped,
        nextRetryDelay: failure.retry.afterMs,
        category: 'BENIGN',
      });
    },
  };
}

/** A run schedules one activity for each trouble, so its id is the same on a retry and new for a new failure. */
function currentOccurrence(): string | undefined {
  const info = asyncLocalStorage.getStore()?.info;
  return info && `${info.workflowExecution?.runId}/${info.activityId}`;
}
