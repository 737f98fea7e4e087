import type { Cause, Notice } from '../restart/causes.ts';
import type { StageStatus } from './state.ts';

export const ALERT_EVENTS = [
  'dag-invalid',
  'tick-skipped',
  'stage-failed',
  'run-failed',
  'first-failure',
  'repeated-preemption',
  'stuck',
  'slow',
  'deadline-missed',
  'recovered',
] as const;
export type AlertEvent = (typeof ALERT_EVENTS)[number];

/** Something that a person may need to know. Its text is already free of secrets. */
export interface Trouble {
  event: Exclude<AlertEvent, 'recovered'>;
  dag: string;
  /** Absent when no run exists, as for an invalid DAG. A tick with no run has the key that its run would have. */
  run?: { key: string; date: string; workflowId?: string };
  /** Never an item: a fan-out raises each event once. */
  stage?: string;
  cause?: Cause;
  message: string;
  /** Such as the end of the driver's log. */
  evidence?: string;
  nextStep: string;
}

/** The troubles of one stage are over, or with no stage, all those of the run, or with no run, those of the DAG itself. */
export interface Recovery {
  dag: string;
  run?: Trouble['run'];
  stage?: string;
}

/** What runs report for logs and metrics, through a sink, so never again on replay. Times are in milliseconds. */
export type RunEvent = { dag: string; workflowId: string } & (
  | { type: 'run-started'; date: string }
  | { type: 'run-ended'; date: string; status: 'succeeded' | 'failed' | 'cancelled'; millis: number }
  | { type: 'stage-ended'; stage: string; status: StageStatus; millis: number }
  | { type: 'attempt-started'; stage: string; attempt: number; pod: string }
  | { type: 'attempt-ended'; stage: string; attempt: number; cause: Cause; message: string; millis: number }
  | { type: 'wait-started'; stage?: string; reason: Notice['reason']; message: string }
  | { type: 'wait-ended'; stage?: string; reason: Notice['reason']; millis: number }
);
