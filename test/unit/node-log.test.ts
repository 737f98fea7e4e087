import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, expect, it } from 'vitest';
import { ContainerLog } from '../../src/sandbox/node/container-log.ts';

const dir = mkdtempSync(join(tmpdir(), 'sparkdag-log-'));
afterAll(() => rmSync(dir, { recursive: true }));

const written = new ContainerLog(dir, 'written');
written.append('one\ntwo');
written.append('three');

it.each([
  [{}, 'one\ntwo\nthree\n'],
  [{ follow: true, tailLines: 2 }, 'two\nthree\n'],
  [{ tailLines: 0 }, ''],
  [{ tailLines: 9, limitBytes: 6 }, 'one\ntw'],
  [{ since: Date.now() - 60_000 }, 'one\ntwo\nthree\n'],
  [{ since: Date.now() + 60_000 }, ''],
])('answers %j', async (query, expected) => expect(await text(written.read(query))).toBe(expected));

it('is empty for a container that wrote nothing', async () => {
  expect(await text(new ContainerLog(dir, 'silent').read({ follow: true }))).toBe('');
});

it('gives a follower every line once, while lines keep coming', async () => {
  const log = new ContainerLog(dir, 'followed');
  const lines = Array.from({ length: 2000 }, (_, index) => `${index} ${'行'.repeat(index % 90)}`);
  log.open();
  const followed = text(log.read({ follow: true }));
  for (const line of lines) {
    log.append(line);
    await new Promise(setImmediate);
  }
  log.close();
  expect(await followed).toBe(`${lines.join('\n')}\n`);
});
