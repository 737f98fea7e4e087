import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/logs/chunks.ts';
import { LogReader } from '../../src/logs/read.ts';
import { stamp, startFakeKubelet } from '../support/fake-kubelet.ts';

const TEXT =
  'INFO TaskSetManager: Finished task 17.0 in stage 3.0 (TID 412) in 231 ms on 10.0.0.7 (executor 2) (18/200)';

let kube: Awaited<ReturnType<typeof startFakeKubelet>>;
beforeEach(async () => {
  kube = await startFakeKubelet();
});
afterEach(() => kube.close());

/** Returns how far this process, which also holds the server, has grown at its peak, in MB. */
function watchMemory() {
  const before = process.memoryUsage.rss();
  let peak = before;
  const timer = setInterval(() => {
    peak = Math.max(peak, process.memoryUsage.rss());
  }, 50);
  onTestFinished(() => clearInterval(timer));
  return () => Math.round((peak - before) / 1e6);
}

test('2,000 drivers cost 200 streams and one read a minute', async () => {
  const growth = watchMemory();
  const archiver = kube.archiver({});
  const pods = Array.from({ length: 2000 }, (_, index) => kube.addPod(`p${index}`));
  for (const pod of pods) {
    pod.write(...Array(20).fill(TEXT));
    archiver.record(pod.ref, pod.object);
  }
  await expect.poll(() => pods.filter(({ followers }) => followers.size > 0).length).toBe(200);
  const [before, since] = [kube.logRequests().length, Date.now()];
  await sleep(20_000);
  const [requests, seconds] = [kube.logRequests().length - before, (Date.now() - since) / 1000];
  expect(requests).toBeLessThanOrEqual(seconds / 60 + 2);
  for (const pod of pods) pod.end();
  await Promise.all(pods.map((pod) => archiver.finish(pod.ref, pod.object)));
  console.log(`2,000 drivers: ${requests} log requests in ${seconds} s, memory grew ${growth()} MB`);
  expect(kube.warnings).toEqual([]);
  expect(await kube.read(pods[1999]!)).toHaveLength(20);
  expect(growth()).toBeLessThan(300);
});

test('a log of 1 GB is archived and read back in bounded memory', async () => {
  const growth = watchMemory();
  const [archiver, pod] = [kube.archiver({ finishMs: 3_000_000 }), kube.addPod('large')];
  const lineAt = (millis: number) => `${stamp(millis)} ${TEXT}\n`;
  const batches = Math.ceil(1e9 / (lineAt(0).length * 400));
  function* log() {
    for (let batch = 0; batch < batches; batch++) yield lineAt(batch).repeat(400);
  }
  pod.serve = (response) => void Readable.from(log()).pipe(response);
  pod.end();
  const startedAt = Date.now();
  await archiver.finish(pod.ref, pod.object);
  const archivedAt = Date.now();
  let lines = 0;
  const reader = new LogReader(await openStore(kube.project), kube.clusters, pod.ref);
  for await (const batch of reader.read({})) lines += batch.length;
  const seconds = [archivedAt - startedAt, Date.now() - archivedAt].map((millis) => Math.round(millis / 1000));
  console.log(`1 GB: archived in ${seconds[0]} s, read in ${seconds[1]} s, memory grew ${growth()} MB`);
  expect(lines).toBe(batches * 400);
  expect(growth()).toBeLessThan(300);
});
