import { afterEach, expect, it, vi } from 'vitest';
import { Pacing } from '../../src/activities/pacing.ts';
import { releasePod } from '../../src/activities/release.ts';
import { SparkdagError } from '../../src/problems.ts';

afterEach(() => void vi.useRealTimers());

const batchOf = (count: number, cluster: string): any => ({
  pods: Array.from({ length: count }, () => ({ pod: { cluster } })),
  canWait: false,
});

it('lets a cluster that does not answer hold up no other, and gives up on the rest of a slow batch', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const pacing = new Pacing();
  let answer: any;
  const stuck = new Promise<null>((resolve) => {
    answer = resolve;
  });
  const work = vi.fn(() => stuck);
  const slow = pacing.release(batchOf(20, 'down'), work);
  for (let count = 0; count < 20; count++) void pacing.create('down', () => stuck);
  expect(await pacing.release(batchOf(1, 'up'), async () => null)).toEqual([null]);
  expect(await pacing.create('up', async () => 'created')).toBe('created');

  vi.setSystemTime(Date.now() + 61_000);
  answer(null);
  expect((await slow).filter(Boolean)).toHaveLength(4);
  expect(work).toHaveBeenCalledTimes(16);
});

it('reports a pod whose cluster has left the config, and does not fail its batch', async () => {
  const views = { of: () => Promise.reject(new SparkdagError('The config has no cluster "eu".')) };
  expect(await releasePod({ views } as any, batchOf(1, 'eu').pods[0])).toMatchObject({
    message: 'The config has no cluster "eu".',
  });
});
