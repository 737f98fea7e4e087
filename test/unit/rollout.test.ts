import { expect, it } from 'vitest';
import { callDeployed } from '../../src/workflows/stages/rollout.ts';

const UNDEPLOYED = { untilDeployed: { reason: 'not-deployed', message: 'No such stage.' } };
const DONE = { output: 1 };

it.each([
  ['function', false, DONE],
  ['function', true, UNDEPLOYED],
  ['poll', true, DONE],
])('an undeployed %s, with a full history %s, ends with %j', async (mode, isFull, expected) => {
  const replies = [UNDEPLOYED, UNDEPLOYED, DONE];
  const work: any = {
    stage: { mode },
    host: { isFull },
    unit: {},
    policy: { limits: { start: Number.POSITIVE_INFINITY } },
    call: async () => replies.shift(),
    notice() {},
    pause: async () => {},
  };
  expect(await callDeployed(work, undefined as any)).toBe(expected);
});
