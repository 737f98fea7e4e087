import { cancellationSignal } from '@temporalio/activity';
import type { Run, StageDefinition, StageOptions } from '../dag/define.ts';
import { calendarOf, identify, parseParams } from '../dag/identity.ts';
import { type Json, LIMITS } from '../dag/plan.ts';
import { runContext } from '../dag/render.ts';
import { itemText } from '../dag/state.ts';
import { ticksBetween } from '../dag/ticks.ts';
import { messageOf, SparkdagError } from '../problems.ts';
import type { Cause, Verdict } from '../restart/causes.ts';
import { clip } from '../restart/log-evidence.ts';
import { listRuns, type RunSummary } from '../temporal/runs.ts';
import type { Outcome, PrepareReply, StageRef, WaitReply } from './contract.ts';
import { definitionOf, maskWorkerSecrets, verdictFrom } from './definitions.ts';
import { outputsFor } from './outputs.ts';
import type { Services } from './services.ts';

/** The activities that call users' functions, or look at other runs. */
export function functionActivities(services: Services) {
  /** What the user's code throws becomes a verdict. What Temporal throws is retried. */
  async function calling<Reply>(
    ref: StageRef,
    cause: Cause,
    call: (options: StageOptions, run: Run<unknown, never>) => Promise<Reply>,
  ): Promise<Reply | { verdict: Verdict }> {
    let stage: StageDefinition;
    try {
      ({ stage } = await definitionOf(services, ref));
    } catch (error) {
      return { verdict: verdictFrom('invalid', error) };
    }
    const outputs = await outputsFor(services, ref, stage);
    return call(stage.options, runContext(ref.run, ref.item, outputs)).catch((error: unknown) => {
      cancellationSignal().throwIfAborted();
      const frames =
        error instanceof SparkdagError
          ? []
          : ((error as Error)?.stack?.split('\n').filter((line) => /^\s+at /.test(line)) ?? []);
      return {
        verdict: {
          ...verdictFrom(cause, error),
          ...(frames.length > 0 && { logTail: clip(frames.slice(0, 3).join('\n'), 600) }),
        },
      };
    });
  }

  const prepareStage = (ref: StageRef): Promise<PrepareReply> =>
    calling(ref, 'application', async ({ when, forEach }, run) => {
      if (when && !(await when(run))) return { skip: true as const };
      return forEach ? { items: checkedItems(await forEach(run)) } : {};
    });

  const runTask = (ref: StageRef): Promise<Outcome> =>
    calling(ref, 'application', async (options, run): Promise<Outcome> => {
      if (!options.run)
        throw new SparkdagError(`"${ref.stage}" is no longer a task. Retry the run, which plans it again.`);
      const returned = await options.run(run, cancellationSignal());
      try {
        return {
          verdict: { cause: 'succeeded', message: 'It returned.' },
          output: asJson(returned, LIMITS.outputBytes, 'Its output'),
        };
      } catch (error) {
        return { verdict: verdictFrom('bad-output', error) };
      }
    });

  /** A condition that throws is not met yet: what it asks may only be down. */
  const checkCondition = (ref: StageRef): Promise<WaitReply> =>
    calling(ref, 'invalid', async ({ until }, run): Promise<WaitReply> => {
      try {
        return (await until?.(run)) ? { isOver: true } : waiting('Its condition is not met.');
      } catch (error) {
        return waiting(clip(`Its condition threw: ${maskWorkerSecrets(messageOf(error))}`));
      }
    });

  /** A scheduled DAG is done with a date when each of its ticks on it has succeeded, and any other when its runs have. */
  async function checkDag({ run, dag: name }: StageRef & { dag: string }): Promise<WaitReply> {
    const latest = new Map<string, RunSummary>();
    for await (const other of fullRuns(name))
      if (other.date === run.date && !latest.has(other.key)) latest.set(other.key, other);
    const { project } = services;
    const dag = project.dags.find((candidate) => candidate.name === name);
    if (!dag || !project.isValid(dag))
      return waiting(`Waiting for "${name}", which is missing or invalid in the deployed config.`);
    const scheduled = dag.options.schedule ? ticksBetween(calendarOf(dag), run.date, run.date) : undefined;
    const keys = scheduled?.map((tick) => identify(project.name, dag, tick, parseParams(dag)).key) ?? [
      ...latest.keys(),
    ];
    const unfinished = keys.find((key) => latest.get(key)?.status !== 'succeeded');
    if (keys.length > 0 && !unfinished) return { isOver: true };
    const status = latest.get(unfinished ?? '')?.status;
    const why = status ? `is ${status}` : scheduled?.length === 0 ? 'has no tick on that date' : 'has no run yet';
    return waiting(`Waiting for "${name}" of ${run.date}, which ${why}.`);
  }

  async function checkPreviousRun({ run }: StageRef): Promise<WaitReply> {
    const params = JSON.stringify(run.params);
    let hasEarlierRuns = false;
    for await (const other of fullRuns(run.dag)) {
      if (JSON.stringify(other.params) !== params || other.tick >= run.tick) continue;
      hasEarlierRuns = true;
      if (other.tick !== run.interval.start) continue;
      return other.status === 'succeeded'
        ? { isOver: true }
        : waiting(`Waiting for the run of ${other.date}, which is ${other.status}.`);
    }
    return hasEarlierRuns
      ? waiting(`Waiting for the tick ${run.interval.start}, which has no run. Backfill it, or mark it succeeded.`)
      : { isOver: true };
  }

  async function* fullRuns(dag: string): AsyncGenerator<RunSummary> {
    for await (const run of listRuns(services.temporal, services.project.name, { dag })) if (!run.isPartial) yield run;
  }

  return { prepareStage, runTask, checkCondition, checkDag, checkPreviousRun };
}

const waiting = (message: string): WaitReply => ({ notice: { reason: 'wait', message } });

function asJson(value: unknown, maxBytes: number, subject: string): Json | undefined {
  const json = JSON.stringify(value);
  if (json !== undefined && Buffer.byteLength(json) > maxBytes) {
    throw new SparkdagError(`${subject} passes ${maxBytes} bytes as JSON. Write it to storage, and return its path.`);
  }
  return json === undefined ? undefined : JSON.parse(json);
}

function checkedItems(items: unknown): Json[] {
  if (!Array.isArray(items)) throw new SparkdagError('forEach must return an array.');
  if (items.length > LIMITS.items)
    throw new SparkdagError(
      `forEach returned ${items.length} items, and the limit is ${LIMITS.items}. Put several in each item.`,
    );
  const seen = new Set<string>();
  return items.map((item) => {
    const json = asJson(item, LIMITS.itemBytes, 'An item of forEach') ?? null;
    if (seen.has(itemText(json)))
      throw new SparkdagError(`forEach returned ${itemText(json)} twice. Remove the repeat.`);
    seen.add(itemText(json));
    return json;
  });
}
