import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { cancelBackfill, markDates, startBackfill, waitForBackfill } from '../../src/client/backfill.ts';
import { describeRun, readRun, waitForRun } from '../../src/client/inspect.ts';
import { startRun } from '../../src/client/start.ts';
import { loadProject } from '../../src/config/load.ts';
import { DAY } from '../../src/dag/zone.ts';
import { createProject } from '../support/bed.ts';

// Every stage notes that it ran. `load` fails on a date that `fail-<dag>` names, and waits while `hold-<dag>` names it.
const CONFIG = `
  import { appendFileSync, existsSync, readFileSync } from 'node:fs';
  const file = (name) => new URL(name, import.meta.url);
  const names = (name, run) => existsSync(file(name + run.dag)) && readFileSync(file(name + run.dag), 'utf8').includes(run.date);
  const note = (run, what) => appendFileSync(file('ledger-' + run.dag), run.date + ' ' + what + '\\n');
  const etl = (name) => defineDag({ name, schedule: { cron: '0 0 * * *', paused: true } }, (dag) => {
    const extract = dag.task('extract', { run: (run) => note(run, 'extract') });
    const load = dag.task('load', { after: [extract], restart: 'never', run: async (run, signal) => {
      while (names('hold-', run) && !signal.aborted) await new Promise((resolve) => setTimeout(resolve, 50));
      if (names('fail-', run)) throw new Error('no partition');
      note(run, 'load');
    } });
    dag.task('publish', { after: [load], latestOnly: true, run: (run) => note(run, 'publish') });
  });
  const chained = defineDag({ name: 'chained' }, (dag) => dag.waitForPreviousRun('previous'));
  const dags = ['retried', 'capped', 'shared', 'cancelled', 'old', 'scheduled'].map(etl);
  export default defineConfig({ ...patient, dags: [...dags, chained] });`;

let bed;
let session;
beforeAll(async () => {
  bed = await createProject(CONFIG);
  session = { project: await loadProject(join(bed.dir, 'sparkdag.config.ts')), temporal: bed.temporal };
  await bed.startWorker();
});
afterAll(() => bed.close());

const began = Date.now();
const ago = (days) => new Date(began - days * DAY).toISOString().slice(0, 10);
/** In one step: a stage that read the file while it was empty would stop waiting. */
async function set(name, ...dates) {
  await writeFile(join(bed.dir, 'next'), dates.join());
  await rename(join(bed.dir, 'next'), join(bed.dir, name));
}
const ledger = async (dag) => (await readFile(join(bed.dir, `ledger-${dag}`), 'utf8').catch(() => '')).split('\n');
const ran = async (dag, stage) =>
  (await ledger(dag)).filter((line) => line.endsWith(stage)).map((line) => line.slice(0, 10));
const idOf = (dag, date) => `${bed.name}.${dag}-${date}T00:00:00Z`;
const found = async (dag, range) =>
  (await startBackfill(session, dag, { ...range, dryRun: true })).dates.map((date) => date.found);

it("tells each date's outcome, and then retries only the stage that failed", async () => {
  const range = { from: ago(4), to: ago(2) };
  const backfill = (...more) => bed.cli(['backfill', 'retried', '--from', range.from, '--to', range.to, ...more]);
  await set('fail-retried', ago(3));
  const first = await backfill('--newest-first', '--wait');
  expect(first).toMatchObject({ code: 1, stdout: expect.stringMatching(`${ago(3)} failed: .*no partition`) });
  expect(await ran('retried', 'extract')).toEqual([ago(2), ago(3), ago(4)]);
  await expect.poll(() => found('retried', range)).toEqual(['succeeded', 'failed', 'succeeded']);

  await set('fail-retried');
  const second = await backfill('--wait', '--json');
  expect(JSON.parse(second.stdout)).toMatchObject({
    status: 'succeeded',
    dates: [{ id: idOf('retried', ago(3)), status: 'succeeded' }],
  });
  expect(await ran('retried', 'extract')).toHaveLength(3);
  expect(await ran('retried', 'load')).toEqual([ago(2), ago(4), ago(3)]);
  expect(await ran('retried', 'publish')).toEqual([]);

  const again = await startBackfill(session, 'retried', { from: ago(2), to: ago(2), rerun: true });
  await waitForBackfill(session, again.id);
  expect(await ran('retried', 'extract')).toEqual([ago(2), ago(3), ago(4), ago(2)]);
});

it("keeps to its cap, and lets tonight's run go before the next date", async () => {
  await set('hold-capped', ago(5), ago(4));
  const range = { from: ago(5), to: ago(3), parallel: 2 };
  const { id } = await startBackfill(session, 'capped', range);
  await expect.poll(() => ran('capped', 'extract')).toHaveLength(2);
  expect((await startBackfill(session, 'capped', range)).state).toBe('attached');
  expect(await describeRun(session, idOf('capped', ago(3)))).toBeUndefined();

  await set('hold-capped', ago(5), ago(4), ago(3));
  const tonight = await startRun(session, 'capped');
  await expect.poll(async () => (await readRun(session, tonight.id)).result?.state.notice).toBeDefined();
  await set('hold-capped', ago(3));
  expect((await waitForRun(session, tonight.id)).status).toBe('succeeded');
  expect(await ran('capped', 'publish')).toEqual([tonight.date]);
  await set('hold-capped');
  expect((await waitForBackfill(session, id)).status).toBe('succeeded');
});

it('waits for a date that is running already', async () => {
  await set('hold-shared', ago(2));
  await startRun(session, 'shared', { date: ago(2) });
  await expect.poll(() => ran('shared', 'extract')).toHaveLength(1);
  const { id } = await startBackfill(session, 'shared', { from: ago(2), to: ago(2), rerun: true });
  await set('hold-shared');
  expect((await waitForBackfill(session, id)).dates).toMatchObject([{ status: 'succeeded' }]);
  expect(await ran('shared', 'extract')).toHaveLength(1);
});

it('when cancelled, cancels the runs that it started and no others', async () => {
  await set('hold-cancelled', ago(4), ago(3));
  const theirs = await startRun(session, 'cancelled', { date: ago(4) });
  await expect.poll(() => ran('cancelled', 'extract')).toHaveLength(1);
  const range = { from: ago(4), to: ago(2), parallel: 2 };
  const { id } = await startBackfill(session, 'cancelled', range);
  await expect.poll(() => ran('cancelled', 'extract')).toHaveLength(2);
  await cancelBackfill(session, 'cancelled', range);
  const { status, dates } = await waitForBackfill(session, id);
  expect([status, ...dates.map((date) => date.status)]).toEqual(['cancelled', ...Array(3).fill('unfinished')]);
  expect((await waitForRun(session, idOf('cancelled', ago(3)))).status).toBe('cancelled');
  expect((await describeRun(session, theirs.id))?.status).toBe('running');
  expect(await describeRun(session, idOf('cancelled', ago(2)))).toBeUndefined();
});

it('runs a date older than Temporal remembers only when asked, and none that was marked', async () => {
  const range = { from: ago(100), to: ago(98) };
  const refused = await bed.cli(['backfill', 'old', '--from', range.from, '--to', range.to]);
  expect(refused).toMatchObject({ code: 1, stdout: expect.stringMatching(/3 unknown.*--include-unknown/s) });
  expect(await found('old', { from: ago(-2), to: ago(-2) })).toEqual(['future']);

  await markDates(session, 'old', { from: ago(100), to: ago(99), reason: 'ran in Airflow' });
  await expect.poll(() => found('old', range)).toEqual(['succeeded', 'succeeded', 'unknown']);
  await waitForBackfill(session, (await startBackfill(session, 'old', { ...range, includeUnknown: true })).id);
  expect(await ran('old', 'extract')).toEqual([ago(98)]);
});

it("sees the schedule's own run of a date as that date's run", async () => {
  const schedule = bed.temporal.schedule.getHandle(`${bed.name}.scheduled`);
  await expect.poll(async () => (await schedule.describe()).state.paused).toBe(true);
  const tick = Date.parse(ago(3));
  await schedule.backfill({ start: new Date(tick - 1000), end: new Date(tick + 1000) });
  await expect.poll(() => found('scheduled', { from: ago(3), to: ago(2) })).toEqual(['succeeded', 'missing']);
  expect(await ran('scheduled', 'load')).toEqual([ago(3)]);
});

it.each([
  ['old', { from: ago(1), to: ago(3) }, 'Swap them'],
  ['old', { from: 'last week' }, 'not a date'],
  ['old', { parallel: 0 }, 'from 1 to 100'],
  ['old', { params: { region: 'eu' } }, 'Bad params'],
  ['chained', { newestFirst: true }, 'oldest date must go first'],
])('refuses to backfill %s with %j', async (dag, options, message) => {
  await expect(startBackfill(session, dag, { from: ago(2), to: ago(1), ...options })).rejects.toThrow(message);
});
