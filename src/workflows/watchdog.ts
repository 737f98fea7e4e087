import { condition, workflowInfo } from '@temporalio/workflow';
import type { Recovery, Trouble } from '../dag/events.ts';
import { stageAt } from '../dag/plan.ts';
import type { RunSnapshot } from '../dag/protocol.ts';
import { isOpen, type StageState, type Unit, unitName, unitsOf } from '../dag/state.ts';
import { formatMillis } from '../duration.ts';
import { activities } from './activities.ts';

type OwnTrouble = Omit<Trouble, 'dag' | 'run'>;

/** More stages than this in the same trouble have one cause, which these have told of. */
const MOST_OF_ONE_EVENT = 20;
const NEVER = Number.POSITIVE_INFINITY;

/** Raises a run's alerts, each once, and keeps one timer for those that come from time passing. */
export class Watchdog {
  private due = 0;
  private handingOver = 0;
  private lastHandOver: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly run: RunSnapshot,
    private readonly isBackfill: boolean,
  ) {}

  get isIdle(): boolean {
    return this.handingOver === 0;
  }

  raise(trouble: OwnTrouble): void {
    const key = alertKey(trouble);
    if (!this.run.plan.settings.hasAlerts || this.run.state.raised.includes(key)) return;
    if (this.run.state.raised.filter((raised) => raised.startsWith(`${trouble.event}/`)).length >= MOST_OF_ONE_EVENT)
      return;
    this.run.state.raised.push(key);
    this.handOver(() => this.activities(`alert: ${trouble.event}`).raiseAlert({ ...this.subject, ...trouble }));
  }

  /** With no stage, the whole run has ended. One that is unfinished ends its waits, and leaves its failures open. */
  resolve(stage?: string, isUnfinished = false): void {
    const { plan, state } = this.run;
    const isOwn = (key: string) => key.endsWith(`/${stage}`);
    const mayHaveAlerts = stage === undefined || state.raised.some(isOwn);
    if (!plan.settings.hasAlerts || !mayHaveAlerts) return;
    this.consider();
    state.raised = state.raised.filter((key) => !isOwn(key));
    this.handOver(() => this.activities('resolve alerts').resolveAlerts({ ...this.subject, stage, isUnfinished }));
  }

  /** Brings the timer forward if this notice needs that, or with none, looks at everything again. */
  consider(notice?: Unit['notice']): void {
    this.due = Math.min(this.due, notice ? this.alertTimeOf(notice) : 0);
  }

  async watch(): Promise<never> {
    for (;;) {
      const due = this.raiseWhatIsDue();
      this.due = due;
      const isSooner = () => this.due < due;
      await (due === NEVER
        ? condition(isSooner)
        : condition(isSooner, Math.max(1, due - Date.now()), { summary: 'next alert' }));
    }
  }

  /** Returns when the next alert falls due. */
  private raiseWhatIsDue(): number {
    const { plan, state } = this.run;
    if (!plan.settings.hasAlerts) return NEVER;
    let next = NEVER;
    const explained = new Set<number>();
    const at = (time: number, trouble: () => OwnTrouble) => {
      if (time <= Date.now()) this.raise(trouble());
      else next = Math.min(next, time);
    };
    const { notice } = state;
    if (notice && !(this.isBackfill && notice.reason === 'pool'))
      at(this.alertTimeOf(notice), () => stuck('The run', notice));
    for (const [index, stage] of state.stages.entries()) {
      const { deadline, after } = stageAt(plan, index);
      const isUndone = !['succeeded', 'skipped', 'excluded'].includes(stage.status);
      // A stage behind a late one is late for the same cause.
      if (isUndone && after.some((before) => explained.has(before))) explained.add(index);
      else if (isUndone && deadline) {
        if (deadline <= Date.now()) explained.add(index);
        at(deadline, () => late(stage, state.notice));
      }
      for (const { notice, item } of unitsOf(stage)) {
        if (notice)
          at(this.alertTimeOf(notice), () => ({
            ...stuck(`Stage "${unitName(stage.name, item)}"`, notice),
            stage: stage.name,
          }));
      }
    }
    return next;
  }

  private alertTimeOf({ reason, since }: NonNullable<Unit['notice']>): number {
    if (reason === 'backoff' || reason === 'wait') return NEVER;
    const isUrgent = ['approval', 'node-unreachable', 'not-exiting', 'slow'].includes(reason);
    return since + (isUrgent ? 0 : this.run.plan.settings.stuckAfterMs);
  }

  private get subject(): Recovery {
    const { dag, key, date } = this.run.plan.run;
    return { dag, run: { key, date, workflowId: workflowInfo().workflowId } };
  }

  /** The activities only pass an alert to its own workflow. Should even that fail, the run is not held up for it. */
  private activities(summary: string) {
    return activities(summary, { startToCloseTimeout: '20s', retry: { maximumAttempts: 20, maximumInterval: '10s' } });
  }

  /** In order, so that a raise which is being retried cannot land after its own resolve. */
  private handOver(send: () => Promise<unknown>): void {
    this.handingOver++;
    this.lastHandOver = this.lastHandOver
      .then(send)
      .catch(() => {})
      .then(() => this.handingOver--);
  }
}

const alertKey = ({ event, stage = '' }: OwnTrouble): string => `${event}/${stage}`;

function stuck(subject: string, { reason, message, since }: NonNullable<Unit['notice']>): OwnTrouble {
  const waited = Date.now() - since > 60_000 ? ` for ${formatMillis(Date.now() - since)}` : '';
  if (reason === 'slow')
    return {
      event: 'slow',
      message: `${subject} is slow. ${message}`,
      nextStep: 'Look at its log and its Spark UI, or cancel it.',
    };
  return {
    event: 'stuck',
    message: `${subject} is held up${waited}. ${message}`,
    nextStep: 'Remove what holds it up, and it goes on by itself.',
  };
}

function late(stage: StageState, runNotice: Unit['notice']): OwnTrouble {
  const why = (stage.notice ?? runNotice)?.message ?? stage.verdict?.message ?? '';
  return {
    event: 'deadline-missed',
    stage: stage.name,
    message: `Stage "${stage.name}" has missed its readyBy, and is ${stage.status}. ${why}`.trim(),
    nextStep: isOpen(stage) ? '`sparkdag status` shows what it is waiting for.' : 'Fix the failure, then retry.',
  };
}
