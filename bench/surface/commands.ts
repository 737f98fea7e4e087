import { join } from 'node:path';
import { createClient, type SparkdagClient } from '../../src/client/index.ts';
import { createProject, type Project } from '../../test/support/bed.ts';
import { configWith, dayOf } from '../contenders/ours.ts';
import { until } from '../wait.ts';
import type { Stopwatch } from './stopwatch.ts';

const DAG = 'd0';

/** In each DAG one stage runs, and the rest, a binary tree, wait behind an approval. */
export const configOf = (dags: number, stages: number): string =>
  configWith(`Array.from({ length: ${dags} }, (_, index) =>
    defineDag({ name: 'd' + index, schedule: { cron: '0 2 * * *' } }, (dag) => {
      const all = [dag.approval('gate', { after: [dag.spark('first', { args: ['log=hello'] })] })];
      for (let at = 1; at < ${stages} - 1; at++) {
        all.push(dag.spark('s' + at, { after: [all[(at - 1) >> 1]], args: (run) => [run.date, 'part-' + at] }));
      }
    }))`);

async function withClient(config: string, work: (project: Project, client: SparkdagClient) => Promise<void>) {
  const project = await createProject(config);
  process.env.SPARKDAG_SANDBOX = project.env.SPARKDAG_SANDBOX;
  const client = await createClient({ config: join(project.dir, 'sparkdag.config.ts') });
  try {
    await work(project, client);
  } finally {
    await client.close();
    await project.close();
  }
}

/** What reads runs, from the command line and from a program. */
async function timeReads({ cli, time }: Stopwatch, project: Project, client: SparkdagClient): Promise<void> {
  for (const call of ['status', 'runs', 'report']) await cli(project, call, DAG);
  await cli(project, 'status --all');
  await time('client.status', () => client.status({ run: DAG }));
  await time('client.runs', () => client.runs());
  await time('client.report', () => client.report({ run: DAG }));
}

export const timeCommands = (watch: Stopwatch, dags: number, stages: number): Promise<void> =>
  withClient(configOf(dags, stages), async (project, client) => {
    const { cli, time, once } = watch;
    const run = { run: DAG };
    const firstStageDone = async () => (await client.status(run)).result?.state.stages[0]?.status === 'succeeded';
    await cli(project, 'check');
    await cli(project, 'render', `${DAG} first`);
    await cli(project, 'graph', DAG);
    // It refuses to lay out thousands of stages.
    if (stages < 1000) await cli(project, 'graph --format svg', DAG, 1);
    await once('worker ready', () => project.startWorker());
    await cli(project, 'run', DAG, 1);
    await until('the first stage', firstStageDone, 500);
    await timeReads(watch, project, client);
    await cli(project, 'logs', `${DAG} first`);
    await time('client.logs', async () => {
      for await (const _line of client.logs(run, { stage: 'first' }));
    });
    await cli(project, 'doctor', '', 1);
    for (const call of ['pause --all', 'resume --all']) await cli(project, call, '', 1);
    await once('client.pause', () => client.pause({ all: true }));
    await once('client.resume', () => client.resume({ all: true }));
    await cli(project, 'mark', `${DAG} s1 skipped --reason=bench`, 1);
    await once('client.mark', () => client.mark(run, 's2', 'skipped', { reason: 'bench' }));
    await cli(project, 'cancel --wait', DAG, 1);
    await cli(project, 'retry', DAG, 1);
    await once('client.cancel', () => client.cancel(run));
    await once('client.wait', () => client.wait(run));
    await once('client.retry', () => client.retry(run));
    await once('client.run', () => client.run(DAG, { date: dayOf(0) }));
  });

/** A closed run for each day, made by marking dates as succeeded. */
export const timeHistory = (watch: Stopwatch, days: number): Promise<void> =>
  withClient(configOf(1, 5), async (project, client) => {
    const range = { from: dayOf(0), to: dayOf(days - 1) };
    await project.startWorker();
    await watch.once('client.markDates', () => client.markDates(DAG, { ...range, reason: 'bench' }));
    const closed = async () => (await client.runs()).filter(({ status }) => status === 'succeeded').length >= days;
    await until('the runs to close', closed, 1000);
    await timeReads(watch, project, client);
    await watch.cli(project, 'backfill --dry-run', `${DAG} --from=${range.from} --to=${range.to}`);
    await watch.time('client.backfill, dry run', () => client.backfill(DAG, { ...range, dryRun: true }));
    await watch.time('client.retryFailed', () => client.retryFailed({ date: range.to }));
  });
