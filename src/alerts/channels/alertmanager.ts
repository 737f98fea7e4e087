import { z } from 'zod';
import { toMillis } from '../../duration.ts';
import { durationSchema } from '../../restart/options.ts';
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

/** Long, so that an alert does not look resolved merely because no worker is up to send it again. */
const FIRING_MS = toMillis('24h');
const TEST_FIRING_MS = toMillis('5m');
/** Alertmanager keeps the later end when a resolution's end is still ahead by its own clock. */
const CLOCK_SKEW_MS = toMillis('1m');

const schema = routeSchema.extend({
  /** Its base address, such as `http://alertmanager:9093`. It may hold a user and password. */
  url: urlSchema,
  /** A bearer token. Default: none. */
  token: settingSchema.optional(),
  /** Further labels for Alertmanager's own routing. Default: none. */
  labels: z.record(z.string().regex(/^[a-zA-Z_]\w*$/), z.string()).optional(),
  /** How often an open alert is sent again, since a restarted Alertmanager forgets it. Default 5m. */
  resend: durationSchema
    .refine((every) => !(toMillis(every) < 1000 || toMillis(every) > FIRING_MS / 2), 'use between 1s and 12h')
    .optional(),
});

/** Fires and resolves alerts through Alertmanager's API v2. */
export function alertmanager(options: z.input<typeof schema>): AlertChannel {
  return {
    ...routeOf('alertmanager', schema, options),
    recoveries: 'always',
    resendMs: toMillis(options.resend ?? '5m'),
    send: (alert, { signal }) =>
      postJson(options.url, JSON.stringify([postableAlert(alert, options.labels)]), {
        signal,
        path: '/api/v2/alerts',
        headers: options.token ? { authorization: `Bearer ${credentialOf(options.token)}` } : {},
      }),
  };
}

/** Labels are an alert's identity there, so they hold nothing that differs between a failure and its recovery. */
function postableAlert(alert: Alert, labels: Record<string, string> | undefined) {
  const { event, severity, installation, dag, stage, date, key, tags } = alert;
  const lifeMs = alert.resolves ? -CLOCK_SKEW_MS : event === 'test' ? TEST_FIRING_MS : FIRING_MS;
  const endsAt = Date.now() + lifeMs;
  const problem = alert.resolves ?? event;
  return {
    labels: {
      ...labels,
      alertname: `Sparkdag${problem.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase())}`,
      ...{ severity, installation, dag, date, key, tags: tags.join(',') || undefined },
      // The stage that a run failed at can change from one retry to the next.
      stage: problem === 'run-failed' ? undefined : stage,
    },
    annotations: {
      summary: alert.title,
      description: alert.message,
      cause: alert.cause,
      evidence: alert.evidence,
      next_step: alert.nextStep,
    },
    startsAt: new Date(Math.min(Date.parse(alert.startedAt), endsAt)).toISOString(),
    endsAt: new Date(endsAt).toISOString(),
    generatorURL: alert.url,
  };
}
