import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { DAY } from '../../src/dag/zone.ts';
import { createProject } from '../support/bed.ts';

it('backfills 365 days through a killed worker, with one run a day and a bounded history', async () => {
  const bed = await createProject(`
    import { appendFileSync } from 'node:fs';
    const schedule = { cron: '30 2 * * *', timeZone: 'Europe/Berlin', paused: true };
    const year = defineDag({ name: 'year', schedule }, (dag) => {
      dag.task('load', { run: (run) => appendFileSync(new URL('ledger', import.meta.url), run.date + '\\n') });
    });
    export default defineConfig({ ...base, dags: [year] });`);
  onTestFinished(() => bed.close());
  const days = Array.from({ length: 365 }, (_, n) => new Date(Date.now() - (367 - n) * DAY).toISOString().slice(0, 10));
  const ran = async () => (await readFile(join(bed.dir, 'ledger'), 'utf8').catch(() => '')).split('\n').filter(Boolean);

  const worker = await bed.startWorker();
  const range = ['--from', days[0]!, '--to', days[364]!, '--include-unknown', '--parallel', '8'];
  const backfill = bed.cli(['backfill', 'year', ...range, '--wait', '--json']);
  await expect.poll(async () => (await ran()).length).toBeGreaterThan(100);
  await worker.kill();
  await bed.startWorker();

  const { code, stdout } = await backfill;
  const { id, dates } = JSON.parse(stdout);
  expect(dates.filter(({ status }) => status !== 'succeeded')).toEqual([]);
  expect([code, dates.length]).toEqual([0, 365]);
  // A task that the kill cut short runs again, so the ledger may repeat a date. No date has a second run.
  expect([...new Set(await ran())].sort()).toEqual(days);
  const runs = `TaskQueue = '${bed.name}' AND WorkflowType = 'year'`;
  await expect.poll(async () => (await bed.temporal.workflow.count(runs)).count).toBe(365);

  const lengths: number[] = [];
  for await (const { historyLength } of bed.temporal.workflow.list({ query: `WorkflowId = '${id}'` }))
    lengths.push(historyLength);
  expect(lengths.length).toBeGreaterThan(1);
  expect(Math.max(...lengths)).toBeLessThan(2500);
});
