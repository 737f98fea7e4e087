import { expect, onTestFinished, test } from 'vitest';
import { MEMO_KEY } from '../../src/dag/protocol.ts';
import { freePort } from '../../src/sandbox/server.ts';
import { recordEvent, recordInvalidDags, scrape, seedMetrics } from '../../worker/metrics.ts';
import { startMonitoringServer } from '../../worker/monitoring-server.ts';

async function start(isReady: () => boolean) {
  const listen = `127.0.0.1:${await freePort()}`;
  onTestFinished((await startMonitoringServer({ listen, isReady })).close);
  return { listen, get: (path: string) => fetch(`http://${listen}${path}`) };
}

test('a worker that is not ready is still healthy', async () => {
  const { get } = await start(() => false);
  expect([(await get('/healthz')).status, (await get('/readyz')).status]).toEqual([200, 503]);
  expect(await (await get('/metrics')).text()).toContain('sparkdag_worker_ready 0');
});

test('only losses count as preemptions, and names stay text in labels', async () => {
  const { get } = await start(() => true);
  const attempt = {
    type: 'attempt-ended',
    dag: 'a"} 9',
    workflowId: 'w',
    stage: 's',
    attempt: 1,
    message: '',
    millis: 1,
  } as const;
  for (const cause of ['evicted', 'node-lost', 'application', 'superseded'] as const)
    recordEvent({ ...attempt, cause });
  for (const names of [['fixed'], ['broken']]) recordInvalidDags(names);
  const text = await (await get('/metrics')).text();
  expect(text).toContain('sparkdag_preemptions_total{dag="a\\"} 9"} 2');
  expect(text.match(/^sparkdag_dag_invalid.*/gm)).toEqual(['sparkdag_dag_invalid{dag="broken"} 1']);
});

test('an address that is taken or malformed is explained', async () => {
  const isReady = () => true;
  const { listen } = await start(isReady);
  await expect(startMonitoringServer({ listen, isReady })).rejects.toThrow('(EADDRINUSE). Choose another');
  for (const bad of ['9464', ':9464', '127.0.0.1:70000']) {
    await expect(startMonitoringServer({ listen: bad, isReady })).rejects.toThrow('Write host:port');
  }
});

test('neither a backfill nor a partial run passes for the latest tick', async () => {
  const day = (number: number) => new Date(Date.UTC(2027, 0, number));
  const run = (ended: number, tick: number, isPartial = false) => ({
    ...{ workflowId: `orders-${tick}`, type: 'orders', status: { name: 'COMPLETED' } },
    ...{ startTime: day(ended), closeTime: day(ended), memo: { [MEMO_KEY]: { tick: day(tick).toJSON(), isPartial } } },
  });
  const temporal = { workflow: { list: () => [run(9, 8, true), run(8, 1), run(6, 5), run(4, 3)] } };
  const project = { name: 'etl', config: {}, dags: [{ name: 'orders', options: {} }], isValid: () => true };
  await seedMetrics({ project, temporal, logger: console } as any);
  const { text } = await scrape(true);
  expect(text).toContain(`succeeded_tick_timestamp_seconds{dag="orders",installation="etl"} ${+day(5) / 1000}`);
  expect(text).toContain(`last_success_timestamp_seconds{dag="orders",installation="etl"} ${+day(9) / 1000}`);
});
