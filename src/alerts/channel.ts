import { z } from 'zod';
import { ALERT_EVENTS, type AlertEvent } from '../dag/events.ts';
import { problemsOf } from '../dag/zod-problems.ts';
import { formatProblem, SparkdagError } from '../problems.ts';
import { type EnvRef, envRefSchema, readSetting } from '../references.ts';
import type { Cause } from '../restart/causes.ts';

const SEVERITIES = ['critical', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** What a channel is given. It holds no secret. */
export interface Alert {
  /** Names the problem. A `recovered` or `closed` alert has the key of the alert that it resolves. */
  key: string;
  /** Names this message, and stays the same when it is sent again. */
  id: string;
  /** `closed` ends an alert with no recovery, and goes where `recovered` would. `test` is from `doctor --smoke`. */
  event: AlertEvent | 'closed' | 'test';
  /** On a `recovered` or `closed` alert, the event that is over. */
  resolves?: Alert['event'];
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
  /** When it was resolved, on a `recovered` or `closed` alert. */
  endedAt?: string;
}

export const routeSchema = z.strictObject({
  /** Names the channel in logs and metrics. Default: its kind, such as `slack`, then `slack-2`. */
  name: z.string().min(1).max(63).optional(),
  /** Default: every event. */
  events: z
    .array(z.enum(ALERT_EVENTS))
    .refine(
      (events) => events.some((event) => event !== 'recovered'),
      'name at least one event besides "recovered", which only follows an alert that this channel got',
    )
    .optional(),
  /** Default: every severity. */
  severities: z.array(z.enum(SEVERITIES)).min(1).optional(),
  /** Only DAGs with one of these tags. Default: every DAG. */
  tags: z.array(z.string()).min(1).optional(),
});
/** Which alerts a channel gets: those that pass every filter given. */
type Route = z.infer<typeof routeSchema>;

/** Where alerts go. List it in the config's `alerts`. */
export interface AlertChannel extends Route {
  /** Throw to have the alert sent again later. `signal` aborts when the try has taken too long. */
  send(alert: Alert, context: { signal: AbortSignal }): unknown;
  /**
   * By default a channel whose `events` allow it gets a `recovered` for each key. With `always` it gets them whatever its
   * `events`, as a receiver that keeps alerts open must. With `summary` it gets one for all the keys that end together.
   */
  recoveries?: 'always' | 'summary';
  /** How often an open alert is sent again, in milliseconds. Default: never. */
  resendMs?: number;
}

/** A failure whose message is known to hold no address and no credential. */
export class DeliveryError extends SparkdagError {
  constructor(
    message: string,
    readonly retry: { isPointless?: boolean; afterMs?: number | undefined } = {},
  ) {
    super(message);
  }
}

export const settingSchema = z.union([z.string().min(1), envRefSchema], "expected text or env('NAME')");

/** A Secret made with `echo` ends in a newline, which is no part of a key. */
export const credentialOf = (setting: string | EnvRef): string => readSetting(setting, process.env).trim();

/** A refused login or an unknown address can be put right, so it is tried again, but not so often that it locks an account. */
export const AFTER_REFUSAL_MS = 300_000;

export const urlSchema = z.union(
  [z.url({ protocol: /^https?$/, error: 'expected an http or https URL' }), envRefSchema],
  "expected an http or https URL, or env('NAME')",
);

/** Checks a channel's options as the config loads, and returns those that route. */
export function routeOf(kind: string, schema: z.ZodType, options: Route): Route {
  const problems = problemsOf(schema, options, kind);
  if (problems.length > 0) throw new SparkdagError(problems.map(formatProblem).join('; '));
  const { name = kind, events, severities, tags } = options;
  return { name, events, severities, tags };
}
