import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { CAUSES } from '../../src/restart/causes.ts';
import { REPO } from '../support/bed.ts';
import { createFolder } from '../support/folder.ts';

const PAGES = ['README.md', 'CONTRIBUTING.md', ...readdirSync(join(REPO, 'docs')).map((file) => `docs/${file}`)].filter(
  (file) => file.endsWith('.md'),
);
const read = (page: string) => readFileSync(join(REPO, page), 'utf8');

it("compiles the docs' TypeScript examples against the built package", async () => {
  const examples = PAGES.flatMap((page) =>
    [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [
      `${page.replace(/\W/g, '-')}-${index + 1}.ts`,
      code,
    ]),
  );
  expect(examples.length).toBeGreaterThan(10);
  const compilerOptions = {
    strict: true,
    module: 'NodeNext',
    target: 'ES2023',
    types: ['node'],
    skipLibCheck: true,
    noEmit: true,
  };
  const dir = await createFolder({
    ...Object.fromEntries(examples),
    'tsconfig.json': JSON.stringify({ compilerOptions }),
  });
  for (const scope of ['@types', '@temporalio'])
    await symlink(join(REPO, 'node_modules', scope), join(dir, 'node_modules', scope));
  const { stdout, status } = spawnSync(join(REPO, 'node_modules/.bin/tsc'), { cwd: dir, encoding: 'utf8' });
  await rm(dir, { recursive: true });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});

it('links only to files that exist', () => {
  const links = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, path]) => join(dirname(page), path)),
  );
  expect(links.filter((path) => !existsSync(join(REPO, path)))).toEqual([]);
});

it('explains every cause', () => {
  const explained = [...read('docs/failures.md').matchAll(/^\| `([a-z-]+)` \|/gm)].map(([, cause]) => cause);
  expect(Object.keys(CAUSES).filter((cause) => !explained.includes(cause))).toEqual(['succeeded']);
});
