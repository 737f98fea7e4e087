import { condition, uuid4 } from '@temporalio/workflow';
import type { Outcome } from '../../activities/contract.ts';
import { LIMITS } from '../../dag/plan.ts';
import type { Attempt } from '../../dag/state.ts';
import { formatMillis } from '../../duration.ts';
import { CAUSES, type Verdict } from '../../restart/causes.ts';
import { NOTHING_SPENT, nextStep } from '../../restart/policy.ts';
import { events } from '../activities.ts';
import { askForSlots, freeSlots, takeSlots } from '../tickets.ts';
import type { Work } from '../work.ts';

/** How one kind of stage makes an attempt. Both steps can be taken up again from what the attempt records. */
export interface Attempter {
  run(work: Work, attempt: Attempt): Promise<Outcome>;
  release?(work: Work, attempt: Attempt): Promise<void>;
}

export const SUPERSEDED: Outcome = { verdict: { cause: 'superseded', message: 'The run was reset or resumed.' } };

/** Makes attempts until the restart policy ends the stage, starting from wherever its state stands. */
export async function makeAttempts(work: Work, attempter: Attempter): Promise<void> {
  const { unit } = work;
  for (;;) {
    let attempt = unit.attempts.at(-1);
    if (!attempt || attempt.released) attempt = unit.status === 'running' ? await begin(work) : undefined;
    if (!attempt) return;
    if (!attempt.verdict)
      record(work, attempt, (await takeTurn(work, attempt)) ?? (await attempter.run(work, attempt)));
    await attempter.release?.(work, attempt);
    if (work.policy.pool) await freeSlots(`pool/${work.policy.pool.name}`, attempt.id);
    attempt.released = true;
    work.notice();
    work.host.changed();
  }
}

async function begin(work: Work): Promise<Attempt | undefined> {
  const { unit, host, stage } = work;
  const last = unit.attempts.at(-1);
  const delayMs = (unit.notBefore ?? 0) - Date.now();
  if (delayMs > 0) {
    work.notice({
      reason: 'backoff',
      message: `The next attempt starts after ${formatMillis(delayMs)}. Attempt ${last?.number} ended (${last?.verdict?.cause}): ${last?.verdict?.message}`,
    });
    await work.pause(delayMs, () => work.isCalledOff);
  }
  await condition(() => host.mayAttempt(stage) || work.isCalledOff);
  if (work.isCalledOff) {
    if (unit.abort) work.end(unit.abort);
    work.notice();
    return undefined;
  }
  const attempt = {
    number: (last?.number ?? 0) + 1,
    id: uuid4().replaceAll('-', '').slice(0, 20),
    startedAt: Date.now(),
  };
  unit.attempts = [...unit.attempts, attempt].slice(-host.attemptsKept);
  unit.notBefore = undefined;
  work.notice();
  host.changed();
  return attempt;
}

/** Waits for the stage's pool. Returns an outcome if the attempt is not to go on. */
async function takeTurn(work: Work, attempt: Attempt): Promise<Outcome | undefined> {
  const { unit, policy } = work;
  if (policy.pool && attempt.pod && attempt.inherited) {
    // Its slots may have been freed while no execution claimed them. It is running, so it cannot wait for them.
    const { name, ...claim } = policy.pool;
    await askForSlots(`pool/${name}`, { id: attempt.id, ...claim });
  }
  if (attempt.pod) return undefined;
  if (policy.pool && !attempt.inherited) {
    const { name, ...claim } = policy.pool;
    const isInterrupted = () => Boolean(unit.abort || attempt.inherited);
    const onQueued = () =>
      work.notice({
        reason: 'pool',
        message: `Waiting for ${claim.slots} of the ${claim.capacity} slots in pool "${name}".`,
      });
    const until = Math.min(attempt.startedAt + policy.limits.queue, work.deadline ?? Number.POSITIVE_INFINITY);
    const isGranted = await takeSlots(`pool/${name}`, { id: attempt.id, ...claim }, { isInterrupted, onQueued, until });
    if (!isGranted && !isInterrupted()) return { verdict: work.outOfTime(until - attempt.startedAt) };
    attempt.startedAt = Date.now();
    work.notice();
  }
  return unit.abort ? { verdict: unit.abort } : attempt.inherited ? SUPERSEDED : undefined;
}

/** Writes the verdict and what follows from it in one step, so that no resumed state has one without the other. */
function record(work: Work, attempt: Attempt, outcome: Outcome): void {
  const { unit, host, policy } = work;
  const verdict = withinLimits(work, outcome);
  const { logTail: _, ...brief } = verdict;
  Object.assign(attempt, { verdict: brief, endedAt: Date.now(), stopping: undefined });
  const millis = Date.now() - attempt.startedAt;
  events.event({
    type: 'attempt-ended',
    ...work.origin,
    attempt: attempt.number,
    cause: verdict.cause,
    message: verdict.message,
    millis,
  });

  if (attempt.isOverruled) return;

  const step = nextStep(policy.restart, unit.spent ?? NOTHING_SPENT, verdict, millis, Math.random());
  if (step.action === 'succeed') {
    unit.output = outcome.output;
    work.end(verdict);
    return;
  }
  unit.spent = step.spent;
  const isOutOfTime =
    step.action === 'restart' && work.deadline !== undefined && Date.now() + step.delayMs >= work.deadline;
  if (unit.abort || step.action === 'fail' || isOutOfTime) {
    const why = step.action === 'fail' ? step.why : 'the stage has no time left for another attempt';
    const logTail = verdict.logTail && host.canKeep('logTail', verdict.logTail.length) ? verdict.logTail : undefined;
    work.end(
      unit.abort ?? { ...verdict, logTail },
      CAUSES[verdict.cause].class === 'fatal' || unit.abort ? undefined : why,
    );
    return;
  }
  unit.notBefore = Date.now() + step.delayMs;
  const { class: kind } = CAUSES[verdict.cause];
  if (kind === 'failure') work.raise('first-failure', verdict, 'will be retried');
  if (kind === 'loss' && step.spent.preemptions >= 2)
    work.raise('repeated-preemption', verdict, `has been lost ${step.spent.preemptions} times`);
  host.changed();
}

function withinLimits({ host }: Work, { verdict, output }: Outcome): Verdict {
  if (output === undefined || host.canKeep('output', JSON.stringify(output).length)) return verdict;
  return {
    cause: 'bad-output',
    message: `It finished, but the outputs of this run together pass ${LIMITS.runOutputBytes} bytes.`,
  };
}
