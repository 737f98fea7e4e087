// Runs one night of the example in a sandbox of its own, and takes a spot node away under the first driver.
// Usage: node demo.mjs [FOLDER]. It works on a copy of the example in FOLDER (default: a new temporary one).
import { once } from 'node:events';
import { cp, mkdtemp, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { packageFile } from '../../dist/src/config/package-files.js';
import { findSandbox } from '../../dist/src/config/sandbox-link.js';
import { corePath, KubeApi } from '../../dist/src/kubernetes/api.js';
import { ensurePrograms } from '../../dist/src/sandbox/programs.js';
import { spawnTied, stopProcess } from '../../dist/src/sandbox/server.js';

const DATE = '2026-12-01';

// The demo must find its own sandbox, whatever the shell points at.
for (const name of ['TEMPORAL_ADDRESS', 'TEMPORAL_PROFILE', 'SPARKDAG_SANDBOX']) delete process.env[name];

const dir = resolve(process.argv[2] ?? (await mkdtemp(join(tmpdir(), 'sparkdag-demo-'))));

function sparkdag(args, onLine = console.log) {
  console.log(`\n$ sparkdag ${args.join(' ')}`);
  const argv = [process.execPath, packageFile('dist/src/cli/main.js'), ...args];
  const child = spawnTied(argv, { cwd: dir, stdio: ['ignore', 'pipe', 'inherit'] });
  createInterface({ input: child.stdout }).on('line', onLine);
  const done = once(child, 'close').then(([code]) => {
    if (code !== 0) throw new Error(`\`sparkdag ${args[0]}\` exited with code ${code}.`);
  });
  return { child, done };
}

/** Shows what `dev` prints until it is up. The worker's log would only repeat what `run` shows. */
function startDev() {
  return new Promise((resolveUp, reject) => {
    let isUp = false;
    const dev = sparkdag(['dev'], (line) => {
      if (!isUp) console.log(line);
      if (line.includes('No worker is running') || line.includes('The worker stopped')) reject(new Error(line));
      if (line.includes('Temporal UI')) {
        isUp = true;
        resolveUp(dev);
      }
    });
    dev.done.catch(reject);
  });
}

/** A running executor shows that its driver is well under way. */
async function reclaimUnderDriver(run) {
  const kube = await KubeApi.connect({ kubeconfig: findSandbox(dir).adminKubeconfig });
  const query = { labelSelector: 'spark-role=executor', fieldSelector: 'status.phase=Running' };
  while ((await kube.list(corePath('default', 'pods'), query)).items.length === 0) {
    if (run.child.exitCode !== null) throw new Error('The run ended before any executor ran.');
    await sleep(250);
  }
  kube.close();
  await sparkdag(['dev', 'reclaim']).done;
  console.log();
}

let dev;
try {
  await ensurePrograms(['setpriv'], console.log);
  for (const part of ['sparkdag.config.ts', 'jobs', 'upstream']) {
    await cp(new URL(part, import.meta.url), join(dir, part), { recursive: true });
  }
  dev = await startDev();
  const run = sparkdag(['run', 'nightly-etl', '--date', DATE, '--wait']);
  await Promise.all([run.done, reclaimUnderDriver(run)]);
  console.log(`\n${await readFile(join(dir, `.sparkdag/lake/report-${DATE}.txt`), 'utf8')}`);
  console.log(`To see this run in the Temporal UI: npx sparkdag dev --config ${join(dir, 'sparkdag.config.ts')}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
if (dev) await stopProcess(dev.child, 'SIGTERM', 60_000);
process.exit();
