import { mkdir, readdir, rm, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { stamp, startFakeKubelet } from '../../support/fake-kubelet.ts';

let kube: Awaited<ReturnType<typeof startFakeKubelet>>;
beforeEach(async () => {
  kube = await startFakeKubelet({ folder: 'logs', keep: '1d' });
});
afterEach(() => kube.close());

const soon = (look: () => unknown) => expect.poll(look, { timeout: 30_000, interval: 10 });
const numbered = (count: number, from = 0) => Array.from({ length: count }, (_, index) => `line ${from + index}`);
const files = () => readdir(join(kube.dir, 'logs'), { recursive: true }).catch(() => []);

test('a short job costs one log request, however often it is finished', async () => {
  const [archiver, pod] = [kube.archiver({ headStartMs: 60_000 }), kube.addPod('a')];
  archiver.record(pod.ref, pod.object);
  pod.write('key is planted-value');
  pod.lines.push(`${stamp(9000)} no newline`);
  pod.end();
  await archiver.finish(pod.ref, pod.object);
  await kube.archiver().finish(pod.ref, pod.object);
  expect(await kube.read(pod)).toEqual(['key is ***', 'no newline']);
  expect(kube.logRequests()).toHaveLength(1);
});

test('a log that is empty is told from one that the node has lost', async () => {
  const [silent, lost] = [kube.addPod('silent'), kube.addPod('lost')];
  lost.serve = (response) => void response.end('unable to retrieve container logs for containerd://1');
  for (const pod of [silent, lost]) {
    pod.end();
    await kube.archiver().finish(pod.ref, pod.object);
  }
  silent.vanish();
  expect(await kube.read(silent)).toEqual([]);
  await expect(kube.read(lost)).rejects.toThrow('the node no longer has the log');
});

test('no line repeats or goes missing through broken streams and two workers at once', async () => {
  const [first, second, pod] = [kube.archiver(), kube.archiver(), kube.addPod('a')];
  const followed: string[] = [];
  const following = kube.read(pod, { follow: true }, followed);
  for (const archiver of [first, second]) archiver.record(pod.ref, pod.object);
  for (const from of [0, 7]) {
    await soon(() => pod.followers.size).toBe(3);
    pod.write(...numbered(7, from));
    await soon(() => followed.length).toBe(from + 7);
    for (const follower of pod.followers) follower.end(`${stamp(99_000)} half a li`);
    pod.followers.clear();
  }
  pod.write(...numbered(7, 14));
  pod.end();
  await second.finish(pod.ref, pod.object);
  await first.close();
  pod.vanish();
  expect(await following).toEqual(numbered(21));
  expect(await kube.read(pod)).toEqual(numbered(21));
  expect(await kube.read(pod, { tail: 16 })).toEqual(numbered(16, 5));
  expect(await kube.read(pod, { tail: 0 })).toEqual([]);
});

test("the next attempt's log, under the same pod name, is never taken for this one's", async () => {
  const [archiver, pod] = [kube.archiver(), kube.addPod('a', 'first')];
  const next = kube.addPod('a', 'second');
  next.write('not ours');
  archiver.record(pod.ref, pod.object);
  await soon(() => kube.logRequests().length - next.followers.size).toBe(1);
  await archiver.finish(pod.ref, next.object);
  expect(await archiver.tail(pod.ref, next.object, 5)).toBe('');
  await expect(kube.read(pod)).rejects.toThrow('holds no log of app-first. The pod is gone.');
});

test('no text is kept when the Secrets cannot be read', async () => {
  const [archiver, pod] = [kube.archiver(), kube.addPod('denied')];
  kube.state.secretStatus = 403;
  pod.write('planted-value');
  pod.end();
  expect(await archiver.tail(pod.ref, pod.object, 5)).toBe('');
  await archiver.finish(pod.ref, pod.object);
  await expect(kube.read(pod)).rejects.toThrow('Cannot read the pod');
  expect(await files()).toEqual([]);
  expect(kube.warnings).toContainEqual(expect.objectContaining({ appId: 'app-denied' }));
});

test('a very long line is cut, and shows no part of a secret wherever that falls', async () => {
  const pod = kube.addPod('a');
  pod.write('planted-value'.repeat(50_000), `${'x'.repeat(65_500)} ${'planted-value '.repeat(9000)}`, 'after');
  pod.end();
  const tail = await kube.archiver().tail(pod.ref, pod.object, 10);
  const lines = await kube.read(pod);
  expect(tail).toHaveLength(32 * 1024);
  expect(lines.map((line) => line.slice(-3))).toEqual(['[…]', '[…]', 'ter']);
  expect(lines.join() + tail).not.toMatch(/pl/);
});

test('finish and tail return when the kubelet never ends its answer', async () => {
  const [archiver, pod] = [kube.archiver({ finishMs: 1000, tailMs: 1000 }), kube.addPod('a')];
  pod.serve = (response) => void response.write(`${stamp(0)} only this\n`);
  await archiver.finish(pod.ref, pod.object);
  await soon(() => archiver.tail(pod.ref, pod.object, 5)).toBe('only this');
});

test('lines wait in memory while the store is down', async () => {
  const [archiver, pod] = [kube.archiver(), kube.addPod('a')];
  await writeFile(join(kube.dir, 'logs'), 'a file in the way');
  archiver.record(pod.ref, pod.object);
  pod.write('kept');
  await soon(() => pod.followers.size).toBe(1);
  for (const follower of pod.followers) follower.end();
  await soon(() => kube.warnings.length).toBeGreaterThan(0);
  pod.lines.length = 0;
  await rm(join(kube.dir, 'logs'));
  await archiver.finish(pod.ref, undefined);
  expect(await archiver.tail(pod.ref, undefined, 5)).toBe('kept');
});

test('streams are capped and the rest take turns, but a driver on its way out does not wait', async () => {
  const archiver = kube.archiver({ headStartMs: 0, turnMs: 20, againMs: 60_000, streams: 2 });
  const pods = numbered(6).map((_, index) => kube.addPod(`p${index}`));
  for (const pod of pods) archiver.record(pod.ref, pod.object);
  await soon(() => kube.logRequests().length).toBe(6);
  expect(pods.map(({ followers }) => followers.size)).toEqual([1, 1, 0, 0, 0, 0]);
  const leaving = pods[5]!;
  leaving.object.status.conditions = [{ type: 'DisruptionTarget', status: 'True' }];
  for (const _ of [1, 2]) archiver.record(leaving.ref, leaving.object);
  await soon(() => leaving.followers.size).toBe(1);
  expect(kube.logRequests()).toHaveLength(7);
});

test('pruning deletes our old files and nothing else', async () => {
  const archiver = kube.archiver();
  const root = join(kube.dir, 'logs');
  for (const pod of [kube.addPod('old'), kube.addPod('new')]) {
    pod.write('text');
    await archiver.finish(pod.ref, pod.object);
  }
  await mkdir(join(root, 'theirs'));
  await writeFile(join(root, 'theirs/notes.log'), '');
  for (const file of await files()) if (!file.startsWith('app-new')) await utimes(join(root, file), 1, 1);
  await archiver.prune();
  expect((await files()).sort()).toEqual([
    'app-new',
    expect.stringMatching(/^app-new\//),
    'theirs',
    'theirs/notes.log',
  ]);
});
