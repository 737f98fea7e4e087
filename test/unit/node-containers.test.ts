import { expect, it } from 'vitest';
import { whyNoContainers } from '../../src/sandbox/node/process-container.ts';

it("passes on bubblewrap's reason when the machine refuses it namespaces", async () => {
  const refusing = 'echo "bwrap: setting up uid map: Permission denied" >&2; exit 1';
  const why = await whyNoContainers({ argv: ['sh', '-c', refusing], env: {} });
  expect(why).toContain('start a container (bwrap: setting up uid map: Permission denied), so');
  expect(await whyNoContainers({ argv: ['true'], env: {} })).toBeUndefined();
});
