import { mkdir, mkdtemp, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { REPO } from './servers.ts';

export type Files = Record<string, string | Buffer>;

/** A temporary folder in which `sparkdag` and `zod` can be imported, as after `npm install`. */
export async function createFolder(files: Files = {}): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), 'sparkdag-project-'));
  await mkdir(join(dir, 'node_modules'));
  await symlink(REPO, join(dir, 'node_modules/sparkdag'));
  await symlink(join(REPO, 'node_modules/zod'), join(dir, 'node_modules/zod'));
  for (const [path, content] of Object.entries({ 'package.json': '{ "type": "module" }', ...files })) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await writeFile(join(dir, path), content);
  }
  return dir;
}

/**
 * Writes `body` after a prelude that imports all of `sparkdag` and declares `base`, the settings for fast tests. A task
 * whose worker misses a heartbeat is lost, so tests that count tasks' attempts take `patient` instead.
 */
export async function writeConfig(dir: string, name: string, body: string): Promise<void> {
  const exported = Object.keys(await import(pathToFileURL(join(REPO, 'dist/src/index.js')).href));
  const base = {
    name,
    clusters: { default: { namespace: name } },
    timing: { heartbeat: '6s', reap: '2s' },
    defaults: { image: 'scripted:1', main: 'local:///job.py', restart: { backoff: { initial: '50ms' } } },
  };
  const prelude = `import { ${exported.join(', ')} } from 'sparkdag';
const base = ${JSON.stringify(base)}, patient = { ...base, timing: { ...base.timing, heartbeat: '24s' } };
`;
  await writeFile(join(dir, 'sparkdag.config.ts'), prelude + body);
}
