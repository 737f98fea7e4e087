import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { packageFile } from '../../src/config/package-files.ts';
import { outputOf } from '../../src/sandbox/install.ts';
import { ensurePrograms } from '../../src/sandbox/programs.ts';
import { freePort, LOOPBACK } from '../../src/sandbox/server.ts';
import { createProject, type Project } from '../support/bed.ts';
import { startCli } from '../support/cli.ts';
import { startProgram } from '../support/receivers.ts';

const RULES = packageFile('deploy/helm/sparkdag/monitoring/rules.yaml');
const rules = parse(readFileSync(RULES, 'utf8')).groups[0].rules;
const dashboard = JSON.parse(readFileSync(packageFile('deploy/helm/sparkdag/monitoring/dashboard.json'), 'utf8'));

let project: Project;
beforeAll(async () => {
  project = await createProject(`
    const good = defineDag({ name: 'good', schedule: { cron: '0 2 1 1 *' } }, (dag) => {
      const args = ['wait-for=' + new URL('go', import.meta.url).pathname];
      for (const name of ['a', 'b']) dag.spark(name, { args, pool: 'one' });
    });
    const bad = defineDag({ name: 'bad' }, (dag) => void dag.spark('job', { restart: 'never', args: ['exit=1'] }));
    const invalid = defineDag({ name: 'invalid' }, (dag) => void dag.spark('job', { typo: 1 }));
    const broken = customChannel({ name: 'broken', send() { throw new Error('down'); } });
    export default defineConfig({ ...base, dags: [good, bad, invalid], pools: { one: 1 }, alerts: [broken] });`);
});
afterAll(() => project.close());

async function promtool(...args: string[]) {
  const { promtool } = await ensurePrograms(['promtool']);
  return outputOf([...promtool.argv, ...args]);
}

test('promtool accepts the rules, and each fires when it should and not before', async () => {
  expect(await promtool('check', 'rules', RULES)).toContain(`${rules.length} rules found`);
  const ready = (installation: string) => `sparkdag_worker_ready{installation="${installation}"}`;
  const up = { [ready('a')]: '1x90' };
  const deliveries = (outcome: string) => `sparkdag_alert_deliveries_total{outcome="${outcome}"}`;
  const cases: [alert: string | undefined, series: Record<string, string>][] = [
    [undefined, { ...up, [deliveries('failed')]: '0x50 1x40' }],
    ['SparkdagNoWorker', {}],
    ['SparkdagNoWorker', { [ready('a')]: '1x30 stale' }],
    ['SparkdagNoWorker', { [ready('a')]: '0x90' }],
    ['SparkdagNoWorker', { ...up, [ready('b')]: '1x30 stale' }],
    ['SparkdagAlertsFailing', { ...up, [deliveries('failed')]: '0+1x90' }],
    ['SparkdagAlertDropped', { ...up, [deliveries('dropped')]: '0x50 1x40' }],
    ['SparkdagLogsWaiting', { ...up, sparkdag_logs_waiting: '0x50 1x40' }],
    ['SparkdagLogsLost', { ...up, 'sparkdag_logs_lost_total{reason="not-stored"}': '0x50 1x40' }],
    [undefined, { ...up, 'sparkdag_logs_lost_total{reason="unreadable"}': '0x50 1x40' }],
    ['SparkdagInvalidDagDeployed', { ...up, sparkdag_dag_invalid: '1x90' }],
    ['SparkdagFrequentPreemptions', { ...up, sparkdag_preemptions_total: '0+1x90' }],
    [
      'SparkdagNoRecentSuccess',
      { ...up, sparkdag_succeeded_tick_timestamp_seconds: '5x90', sparkdag_previous_tick_timestamp_seconds: '9x90' },
    ],
  ];
  const tests = cases.map(([alert, series]) => ({
    interval: '1m',
    input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: '70m',
        exp_samples: alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
      },
    ],
  }));
  const file = join(project.dir, 'rules-test.json');
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  expect(await promtool('test', 'rules', file)).toContain('SUCCESS');
});

test('Prometheus scrapes a worker, and finds every metric that the dashboard and the rules name', async () => {
  const listen = `${LOOPBACK}:${await freePort()}`;
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [RULES],
    scrape_configs: [{ job_name: 'worker', static_configs: [{ targets: [listen] }] }],
  };
  const prometheus = await startProgram(
    'prometheus',
    '/-/ready',
    (port, dir) => [
      '--config.file=config.json',
      `--storage.tsdb.path=${dir}`,
      `--web.listen-address=${LOOPBACK}:${port}`,
    ],
    { 'config.json': JSON.stringify(config) },
  );
  onTestFinished(prometheus.close);
  const startWorker = async () => {
    const worker = await startCli(['worker', '--listen', listen], project.dir, project.env, 'worker ready');
    onTestFinished(worker.kill);
    return worker;
  };
  const query = async (expr: string) => {
    const { data, error } = await prometheus.get(`/api/v1/query?query=${encodeURIComponent(expr)}`);
    expect(error, expr).toBeUndefined();
    return data.result.map(({ value }) => Number(value[1]));
  };
  const statusOf = async (path: string) => (await fetch(`http://${listen}${path}`)).status;

  const worker = await startWorker();
  await expect.poll(() => Promise.all(['/healthz', '/readyz', '/'].map(statusOf))).toEqual([200, 200, 404]);
  const runs = Promise.all(['good', 'bad'].map((dag) => project.cli(['run', dag, '--wait'])));
  await expect.poll(() => query('sparkdag_waits_total{dag="good", reason="pool"}')).toHaveLength(1);
  writeFileSync(join(project.dir, 'go'), '');
  await runs;
  await expect.poll(() => query('sparkdag_runs_total{dag="bad", status="failed"}')).toEqual([1]);
  await expect.poll(() => query('sparkdag_attempts_total{dag="good", cause="succeeded"}')).toEqual([2]);
  await expect
    .poll(() => query('sparkdag_alert_deliveries_total{channel="broken", outcome="failed"} > 0'))
    .toHaveLength(1);

  const variables = { $installation: project.name, $dag: '.+' };
  const expressions = [...rules, ...dashboard.panels.flatMap(({ targets }) => targets)].map(({ expr }) =>
    expr.replace(/\$(installation|dag|__\w+)/g, (name) => variables[name] ?? '5m'),
  );
  const named = new Set<string>(JSON.stringify([rules, dashboard]).match(/(sparkdag|process)_\w+/g));
  expect(named.size).toBeGreaterThan(12);
  const missing = async () => {
    const found = await Promise.all([...named].map((name) => query(`${name}{installation="${project.name}"}`)));
    return [...named].filter((_, index) => found[index].length === 0);
  };
  await expect.poll(missing, { timeout: 60_000 }).toEqual([]);
  for (const expr of expressions) await query(expr);

  const [succeededAt] = await query('sparkdag_last_success_timestamp_seconds{dag="good"}');
  await worker.stop();
  await expect.poll(() => query('sparkdag_last_success_timestamp_seconds')).toEqual([]);
  await expect.poll(() => query('ALERTS{alertname="SparkdagNoWorker"}')).toEqual([1]);
  await startWorker();
  await expect.poll(() => query('sparkdag_last_success_timestamp_seconds')).toEqual([expect.closeTo(succeededAt, -2)]);
});
