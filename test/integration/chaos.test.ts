import { expect, it } from 'vitest';
import { runChaos } from '../chaos/chaos.ts';
import { FAULTS } from '../chaos/faults.ts';

it('keeps its promises through one of each fault', { timeout: 480_000 }, async () => {
  const { injected, findings } = await runChaos({ seed: 7, runs: 8, hits: 1 });
  expect(Object.values(findings).flat()).toEqual([]);
  expect(injected).toEqual(Object.fromEntries(Object.keys(FAULTS).map((kind) => [kind, 1])));
});
