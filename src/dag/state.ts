import type { Notice, Verdict } from '../restart/causes.ts';
import type { Spent } from '../restart/policy.ts';
import type { Json } from './plan.ts';

/** `pending` and `running` are open, and the rest have ended. */
export type StageStatus =
  | 'pending'
  | 'running'
  | 'succeeded'
  | 'failed'
  | 'cancelled'
  /** Its `when` or trigger rule was not met, or a person skipped it. */
  | 'skipped'
  /** Something that it depends on failed. */
  | 'upstream-failed'
  /** It was left out by `--only` or `--from`, and its dependents take it as succeeded. */
  | 'excluded';

export interface PodRef {
  cluster: string;
  namespace: string;
  name: string;
  uid: string;
  appId: string;
}

/** One try at a stage. Times are epoch milliseconds. */
export interface Attempt {
  /** Counts from 1, and goes on counting through a person's retries. */
  number: number;
  /** Random. A pod's label names the attempt that owns it. */
  id: string;
  startedAt: number;
  endedAt?: number;
  pod?: PodRef;
  /** The live Spark UI, when the job has an Ingress. */
  sparkUi?: string;
  /** Why the pod is being stopped, while it is. */
  stopping?: Verdict;
  /** A person has said that the driver is dead. */
  forced?: boolean;
  /** The run was reset or resumed, and the attempt's pod has not yet been seen to outlast the reaper. */
  inherited?: boolean;
  /** A person has marked or retried the stage, so this attempt's verdict no longer decides it. */
  isOverruled?: boolean;
  verdict?: Verdict;
  /** Its pod has been let go. Until then the attempt claims the pod. */
  released?: boolean;
}

/** A stage, or one item of a fan-out. */
export interface Unit {
  status: StageStatus;
  item?: Json;
  /** The latest attempts, oldest first. A large run keeps fewer. */
  attempts: Attempt[];
  spent?: Spent;
  /** Why it is not moving. */
  notice?: Notice & { since: number };
  /** When the pause before the next attempt ends. */
  notBefore?: number;
  /** Why it is being ended early: a person cancelled it, or the stage ran out of time. */
  abort?: Verdict;
  /** Why it failed. */
  verdict?: Verdict;
  /** Why it ended as it did, such as the reason that a person gave. */
  note?: string;
  output?: Json;
  startedAt?: number;
  endedAt?: number;
}

/** Where one stage of a run stands. Times are epoch milliseconds. */
export interface StageState extends Unit {
  name: string;
  /** Its `when` and `forEach` have been evaluated. */
  isPrepared?: boolean;
  /** Present once a fan-out knows its items, which then hold the attempts and outputs. */
  items?: Unit[];
}

/** Plain JSON, so that a run can continue as new, or be resumed after it has closed, from any point. */
export interface RunState {
  /** In the plan's order. */
  stages: StageState[];
  startedAt: number;
  /** Why the whole run waits, such as for another run of its DAG. */
  notice?: Notice & { since: number };
  /** Failed stages whose retry waits for a running stage that follows them. */
  retryDue?: string[];
  /** Its ticket in the pool that gives the runs of its DAG their turns. */
  ticket?: string;
  /** The alerts raised so far, so that each is raised once. */
  raised: string[];
}

export const newUnit = (): Unit => ({ status: 'pending', attempts: [] });

export const unitsOf = (stage: StageState): Unit[] => stage.items ?? [stage];

export const isOpen = ({ status }: Unit): boolean => status === 'pending' || status === 'running';

/** It failed or was cancelled itself, and not because of another stage. */
export const isBroken = ({ status }: Unit): boolean => status === 'failed' || status === 'cancelled';

export const itemText = (item: Json): string => (typeof item === 'string' ? item : JSON.stringify(item));

/** `stage`, or `stage[item]`. */
export const unitName = (stage: string, item: Json | undefined): string =>
  item === undefined ? stage : `${stage}[${itemText(item)}]`;

/** A fan-out's output is the list of its items' outputs. */
export const outputOf = (stage: StageState): Json | undefined =>
  stage.items ? stage.items.map((item) => item.output ?? null) : stage.output;

/** Its last attempt has not let go of its pod, so no other may start. */
export const holdsPod = ({ attempts }: Unit): boolean => attempts.length > 0 && !attempts.at(-1)?.released;

export const allUnits = (state: RunState): Unit[] => state.stages.flatMap(unitsOf);

export const millisOf = ({ startedAt, endedAt }: Unit | Attempt, now: number): number =>
  startedAt ? (endedAt ?? now) - startedAt : 0;

/** The ids of the attempts whose pods and pool slots are still in use. */
export const heldAttempts = (units: Unit[]): string[] =>
  units.flatMap((unit) => (holdsPod(unit) ? (unit.attempts.at(-1)?.id ?? []) : []));
