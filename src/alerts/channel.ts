import { z } from 'zod';
import { ALERT_EVENTS, type AlertEvent } from '../dag/events.ts';
import type { Cause } from '../restart/causes.ts';

const SEVERITIES = ['critical', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** What a channel is given. It holds no secret. */
export interface Alert {
  /** Names the problem. A `recovered` alert has the key of the alert that it resolves. */
  key: string;
  /** Names this message, and stays the same when it is sent again. */
  id: string;
  event: AlertEvent;
  /** On a `recovered` alert, the event that is over. */
  resolves?: AlertEvent;
  severity: Severity;
  /** The config's `name`. */
  installation: string;
  dag: string;
  date?: string;
  stage?: string;
  tags: string[];
  title: string;
  cause?: Cause;
  message: string;
  evidence?: string;
  nextStep?: string;
  /** The run in the Temporal UI, when the config has `links.temporalUi`. */
  url?: string;
  /** When the problem was raised, as an ISO time. */
  startedAt: string;
}

export const routeSchema = z.strictObject({
  /** Names the channel in logs and metrics. Default: its kind, such as `slack`, then `slack-2`. */
  name: z.string().min(1).max(63).optional(),
  /** Default: every event. */
  events: z.array(z.enum(ALERT_EVENTS)).min(1).optional(),
  /** Default: every severity. */
  severities: z.array(z.enum(SEVERITIES)).min(1).optional(),
  /** Only DAGs with one of these tags. Default: every DAG. */
  tags: z.array(z.string()).min(1).optional(),
});
/** Which alerts a channel gets: those that pass every filter given. */
export type Route = z.infer<typeof routeSchema>;

export interface AlertChannel extends Route {
  /** Throw to have the alert sent again later. `signal` aborts when the try has taken too long. */
  send(alert: Alert, context: { signal: AbortSignal }): void | Promise<void>;
}
