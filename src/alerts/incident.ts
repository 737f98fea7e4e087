import { toMillis } from '../duration.ts';
import type { Alert, AlertChannel, Severity } from './channel.ts';

export const SIGNALS = { raise: 'raise', resolve: 'resolve' } as const;
export const SEND_TIMEOUT_MS = 15_000;

/** An alert that nothing resolves is forgotten after this long. */
const OPEN_MS = toMillis('7d');
/** These befall a tick once, so a loop that goes on seeing them must not raise them again after a recovery. */
const ONCE_ONLY: Alert['event'][] = ['tick-skipped', 'deadline-missed'];
/** These describe a run under way, and mean nothing once it has ended. */
const WHILE_RUNNING: Alert['event'][] = ['stuck', 'slow', 'first-failure', 'repeated-preemption'];
export const RANK: Record<Severity, number> = { info: 0, warning: 1, critical: 2 };
const COUNTERPARTS: Partial<Record<Alert['event'], Alert['event']>> = {
  'stage-failed': 'run-failed',
  'run-failed': 'stage-failed',
};

/** What the workflow needs to know of a channel whose events and tags match. It holds no address. */
export interface Recipient extends Pick<AlertChannel, 'severities' | 'resendMs'> {
  channel: string;
  recoveries: 'each' | 'summary' | 'none';
}

export interface Raise {
  alert: Omit<Alert, 'id' | 'startedAt'>;
  recipients: Recipient[];
  /** Tells a new failure from a repeated report of the same one. Without it, an open alert is never raised again. */
  occurrence?: string | undefined;
}

/** With no stage, the whole run or DAG. */
export interface Resolution {
  stage?: string | undefined;
  /** The run ended and its date has not succeeded: it was cancelled, or ran only some stages. Failures stay open. */
  isUnfinished?: boolean | undefined;
}

export interface Delivery {
  channel: string;
  alert: Alert;
  queuedAt: number;
  isResend?: boolean;
}

interface Entry {
  alert: Alert;
  occurrence: string | undefined;
  /** The channels on which it is open. */
  told: (Recipient & { sentAt: number })[];
  expiresAt: number;
  /** A `stage-failed` and a `run-failed` of one root cause have met. Each folds one other, once. */
  isPaired?: boolean;
  isResolved?: boolean;
}

/** The alerts of one run, or of a DAG itself, as plain JSON. The functions here change it in place and do no I/O. */
export interface Incident {
  entries: Entry[];
  /** Oldest first. Each channel takes its own in order, so a recovery never overtakes its alert. */
  outbox: Delivery[];
}

export interface Clock {
  now: number;
  newId(): string;
}

export function raise(
  incident: Incident,
  { alert: raised, recipients, occurrence }: Raise,
  { now, newId }: Clock,
): void {
  const earlier = incident.entries.find((entry) => entry.alert.key === raised.key);
  if (earlier && (!occurrence || occurrence === earlier.occurrence || ONCE_ONLY.includes(raised.event))) return;
  const counterparts = incident.entries.filter((entry) => entry.alert.event === COUNTERPARTS[raised.event]);
  const partner = counterparts.find((entry) => !entry.isPaired && entry.alert.stage === raised.stage);
  // A run is as badly off as its worst stage, and an open alert never becomes milder.
  const related = [...(raised.event === 'run-failed' ? counterparts : []), ...(earlier ? [earlier] : [])];
  const severity = worstOf([raised, ...related.map((entry) => entry.alert)]).severity;
  const alert = { ...raised, severity, id: newId(), startedAt: new Date(now).toISOString() };
  const isFolded = ({ channel }: Recipient) =>
    partner && (raised.event === 'run-failed' ? counterparts : [partner]).some((entry) => isTold(entry, channel));
  const told = recipients
    .filter((recipient) => (recipient.severities?.includes(severity) ?? true) && !isFolded(recipient))
    .map((recipient) => ({ ...recipient, sentAt: now }));
  incident.outbox.push(...told.map(({ channel }) => ({ channel, alert, queuedAt: now })));
  told.push(...(earlier?.told.filter(({ channel }) => !isTold({ told }, channel)) ?? []));
  if (partner) partner.isPaired = true;
  incident.entries = incident.entries.filter((entry) => entry !== earlier);
  incident.entries.push({ alert, occurrence, told, expiresAt: now + OPEN_MS, isPaired: partner !== undefined });
}

/** A failed run is over only when the run itself succeeds. */
export function resolve(incident: Incident, resolution: Resolution, { now, newId }: Clock): void {
  const { stage, isUnfinished } = resolution;
  const isOver = ({ alert }: Entry) =>
    isUnfinished
      ? WHILE_RUNNING.includes(alert.event)
      : stage === undefined || (alert.stage === stage && alert.event !== 'run-failed');
  const ended = incident.entries.filter((entry) => !entry.isResolved && isOver(entry));
  const summarised = new Set<string>();
  for (const entry of ended.sort((a, b) => RANK[b.alert.severity] - RANK[a.alert.severity])) {
    const alert = { ...endOf(entry.alert, resolution), id: newId(), endedAt: new Date(now).toISOString() };
    for (const { channel, recoveries } of entry.told) {
      if (recoveries === 'none' || summarised.has(channel)) continue;
      if (recoveries === 'summary') summarised.add(channel);
      incident.outbox.push({ channel, alert, queuedAt: now });
    }
    Object.assign(entry, { isResolved: true, told: [] });
  }
  incident.entries = incident.entries.filter((entry) => !entry.isResolved || ONCE_ONLY.includes(entry.alert.event));
}

/** Forgets expired alerts and queues those that are due again. Returns when to call it next. */
export function tend(incident: Incident, now: number): number {
  incident.entries = incident.entries.filter((entry) => entry.expiresAt > now);
  let next = Number.POSITIVE_INFINITY;
  for (const { alert, told, expiresAt } of incident.entries) {
    next = Math.min(next, expiresAt);
    for (const recipient of told) {
      const { channel, resendMs } = recipient;
      if (!resendMs) continue;
      if (recipient.sentAt + resendMs <= now) {
        recipient.sentAt = now;
        const isQueued = incident.outbox.some((queued) => queued.channel === channel && queued.alert.id === alert.id);
        if (!isQueued) incident.outbox.push({ channel, alert, queuedAt: now, isResend: true });
      }
      next = Math.min(next, recipient.sentAt + resendMs);
    }
  }
  return next;
}

/** Such as `orders 2027-01-04, stage clean`. */
export const subjectOf = ({ dag, date, stage }: Pick<Alert, 'dag' | 'date' | 'stage'>): string =>
  `${dag}${date ? ` ${date}` : ''}${stage ? `, stage ${stage}` : ''}`;

const isTold = ({ told }: Pick<Entry, 'told'>, channel: string): boolean =>
  told.some((recipient) => recipient.channel === channel);

const worstOf = <T extends { severity: Severity }>(alerts: T[]): T =>
  alerts.reduce((worst, alert) => (RANK[alert.severity] > RANK[worst.severity] ? alert : worst));

function endOf({ evidence, nextStep, ...alert }: Alert, { stage, isUnfinished }: Resolution): Alert {
  const [event, headline, reason] = isUnfinished
    ? (['closed', 'Closed', 'The run was cancelled or ran only in part, and this no longer applies'] as const)
    : (['recovered', 'Recovered', 'This is over'] as const);
  const title = `${headline}: ${subjectOf({ ...alert, stage })}`;
  return { ...alert, event, resolves: alert.event, title, message: `${reason}: ${alert.title}.` };
}
