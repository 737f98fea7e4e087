import { readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageFile } from '../../src/config/package-files.ts';
import type { SandboxLink } from '../../src/config/sandbox-link.ts';
import { type Sandbox, startSandbox } from '../../src/sandbox/sandbox.ts';

export const REPO = packageFile('.');

/** Starts a sandbox in a temporary folder, and makes it the one that `createProject` uses. */
export async function startBed(): Promise<Sandbox> {
  const dir = await mkdtemp(join(tmpdir(), 'sparkdag-bed-'));
  const sandbox = await startSandbox({ dir, mounts: [REPO, tmpdir()] });
  process.env.SPARKDAG_TEST_BED = sandbox.linkFile;
  void sandbox.crashed.then((error) => console.error(error.message));
  return {
    ...sandbox,
    async stop() {
      delete process.env.SPARKDAG_TEST_BED;
      await sandbox.stop();
      await rm(dir, { recursive: true, force: true });
    },
  };
}

export function bedLink(): SandboxLink {
  const file = process.env.SPARKDAG_TEST_BED;
  if (!file) throw new Error('No test bed is running. Call startBed() first, or run a suite with the global setup.');
  return JSON.parse(readFileSync(file, 'utf8'));
}
