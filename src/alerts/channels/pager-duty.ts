import type { z } from 'zod';
import {
  type Alert,
  type AlertChannel,
  credentialOf,
  routeOf,
  routeSchema,
  settingSchema,
  urlSchema,
} from '../channel.ts';
import { postJson } from '../post.ts';
import { headOf, oneLine } from '../text.ts';

const SUMMARY_LENGTH = 1024;

const schema = routeSchema.extend({
  /** The integration key of an Events API v2 integration. */
  routingKey: settingSchema,
  /** Default `https://events.pagerduty.com/v2/enqueue`. */
  url: urlSchema.optional(),
});

/** Triggers and resolves PagerDuty alerts through the Events API v2. */
export function pagerDuty(options: z.input<typeof schema>): AlertChannel {
  return {
    ...routeOf('pagerDuty', schema, options),
    recoveries: 'always',
    async send(alert, { signal }) {
      const { url = 'https://events.pagerduty.com/v2/enqueue', routingKey } = options;
      const identity = { routing_key: credentialOf(routingKey), dedup_key: alert.key };
      const post = (event: object) => postJson(url, JSON.stringify({ ...identity, ...event }), { signal });
      if (!alert.resolves) await post(triggerFor(alert));
      if (alert.resolves || alert.event === 'test') await post({ event_action: 'resolve' });
    },
  };
}

function triggerFor(alert: Alert) {
  const { title, message, cause, evidence, nextStep, date, tags, url } = alert;
  return {
    event_action: 'trigger',
    client: 'sparkdag',
    links: url ? [{ href: url, text: 'Open the run' }] : undefined,
    payload: {
      summary: headOf(oneLine(`${title}: ${message}`), SUMMARY_LENGTH),
      source: alert.installation,
      severity: alert.severity,
      timestamp: alert.startedAt,
      group: alert.dag,
      component: alert.stage,
      class: alert.event,
      custom_details: { message, cause, evidence, next_step: nextStep, date, tags },
    },
  };
}
