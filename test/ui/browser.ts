import { chromium } from 'playwright-core';
import { ensurePrograms } from '../../src/sandbox/programs.ts';

/** Headless Chromium that reaches nothing but this machine. */
export async function launchBrowser() {
  const programs = await ensurePrograms(['chromium']);
  return chromium.launch({
    executablePath: programs.chromium.argv[0],
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
    ],
  });
}
