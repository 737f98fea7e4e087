import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { expect, it } from 'vitest';
import { packageFile } from '../../src/config/package-files.ts';

const HELP = [packageFile('dist/src/cli/main.js'), '--help'];

it('fails when its output cannot be written', () => {
  const full = openSync('/dev/full', 'w');
  const ended = spawnSync(process.execPath, HELP, { stdio: ['ignore', full, 'pipe'], encoding: 'utf8' });
  closeSync(full);
  expect(ended).toMatchObject({ status: 1, stderr: 'Cannot write to standard output (ENOSPC).\n' });
});

it('does not report success when the reader has gone', async () => {
  const child = spawn(process.execPath, HELP);
  child.stdout.destroy();
  expect(await once(child, 'exit')).toEqual([141, null]);
});
