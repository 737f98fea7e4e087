import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { spawnTied, stopProcess } from '../../src/sandbox/server.ts';
import { run } from '../deploy/tools.ts';
import { isolatedEnv } from '../support/cli.ts';
import { REPO } from '../support/servers.ts';

const scratch = await mkdtemp(join(tmpdir(), 'sparkdag-package-'));
afterAll(() => rm(scratch, { recursive: true, force: true, maxRetries: 3 }));

/** As in a user's shell, without what `npm run` adds to the environment. */
const shell = Object.fromEntries(
  Object.keys(process.env).flatMap((name) =>
    /^npm_(package|lifecycle|config_local_prefix)/.test(name) ? [[name, undefined]] : [],
  ),
);
const inside = (dir: string, ...argv: string[]) => run(argv, shell, dir);

/** Both sources hold the last commit, so a file that was never committed fails the test. */
const SOURCES = {
  async tarball() {
    const clone = join(scratch, 'clone');
    await inside(scratch, 'git', 'clone', '--quiet', REPO, clone);
    await symlink(join(REPO, 'node_modules'), join(clone, 'node_modules'));
    const printed = await inside(clone, 'npm', 'pack', '--pack-destination', scratch);
    return join(scratch, printed.trim().split('\n').at(-1)!);
  },
  git: async () => `git+file://${REPO}`,
};

test.each(['tarball', 'git'] as const)(
  'installed from a %s, `init` makes a project that runs real Spark',
  async (source) => {
    const dir = join(scratch, source);
    await mkdir(dir);
    await inside(dir, 'npm', 'install', '--no-audit', '--no-fund', await SOURCES[source]());
    const manifest = await readFile(join(dir, 'package.json'), 'utf8');
    const sparkdag = (...args: string[]) => inside(dir, 'npx', '--no', '--', 'sparkdag', ...args);
    expect(await sparkdag('init')).not.toContain('npm install');
    expect(await readFile(join(dir, 'package.json'), 'utf8')).toBe(manifest);

    // A project in another folder gets sparkdag from the same source.
    await sparkdag('init', 'second');
    const { dependencies } = JSON.parse(await readFile(join(dir, 'second/package.json'), 'utf8'));
    expect(dependencies.sparkdag).toMatch(source === 'git' ? /^git\+file:/ : /^file:\/.*\.tgz$/);

    const entries = ['', '/workflows', '/worker', '/client'].map((entry) => `import 'sparkdag${entry}';\n`);
    await writeFile(join(dir, 'entries.mjs'), entries.join(''));
    await inside(dir, process.execPath, 'entries.mjs');
    await inside(dir, join(REPO, 'node_modules/.bin/tsc'), '--project', '.');

    const dev = spawnTied([join(dir, 'node_modules/.bin/sparkdag'), 'dev'], { cwd: dir, env: isolatedEnv() });
    onTestFinished(() => stopProcess(dev, 'SIGTERM', 60_000));
    let output = '';
    await new Promise<void>((resolve, reject) => {
      for (const stream of [dev.stdout!, dev.stderr!]) {
        stream.on('data', (chunk) => {
          output += chunk;
          if (output.includes('The sandbox is up')) resolve();
        });
      }
      dev.on('close', () => reject(new Error(output)));
    });

    await sparkdag('run', 'orders', '--wait');
    expect(await sparkdag('status', 'orders', '--json')).toContain('100000 orders on');
    expect(await sparkdag('logs', 'orders', 'totals')).toContain('category 4 had 20000 orders');
    expect(await sparkdag('doctor')).toContain('Errors: 0.');
  },
);
