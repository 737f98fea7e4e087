import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { loadProject } from '../../src/config/load.ts';

it.each([
  ['a syntax error', 'const a = (1;', 'Unexpected token, expected ","'],
  ['a missing import', "import './gone.ts';", "Cannot find module './gone.ts'"],
  ['a thrown error', "throw new Error('no region');", 'no region'],
])('names the imported file and the line of %s', async (_, mistake, cause) => {
  const dir = await mkdtemp(join(tmpdir(), 'sparkdag config '));
  onTestFinished(() => rm(dir, { recursive: true }));
  await writeFile(join(dir, 'sparkdag.config.ts'), "import './orders.ts';\nexport default {};");
  await writeFile(join(dir, 'orders.ts'), `// Orders\n${mistake}\n`);
  await expect(loadProject(join(dir, 'sparkdag.config.ts'))).rejects.toMatchObject({
    message: `Cannot load ${relative('.', dir)}/orders.ts:2: ${cause}`,
  });
});
