import { once } from 'node:events';
import { mkdir, realpath, writeFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { dirname, join, relative } from 'node:path';
import { type FSWatcher, watch } from 'chokidar';
import { sandboxLinkFile } from '../../config/sandbox-link.ts';
import { shortHash } from '../../names.ts';
import { messageOf, SparkdagError } from '../../problems.ts';
import { type Sandbox, startSandbox } from '../sandbox.ts';
import { DevWorker } from './dev-worker.ts';

const SOURCE = /\.([cm]?[jt]s|json|ya?ml|py|R|sql|properties)$/;
const NOT_SOURCE = /(^|\/)(\.|(node_modules|__pycache__|venv)(\/|$))/;
/** An editor saves in several steps, and a branch switch touches many files. */
const SETTLE_MS = 150;

export interface Dev {
  sandbox: Sandbox;
  worker: DevWorker;
  stop(): Promise<void>;
}

/** Starts the project's sandbox, and reloads the worker on each save. `worker.reload()` starts the first worker. */
export async function startDev(configFile: string, say: (line: string) => void): Promise<Dev> {
  const projectDir = dirname(configFile);
  const lock = await lockProject(projectDir);
  const dir = dirname(sandboxLinkFile(projectDir));
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, '.gitignore'), '*\n');
  const sandbox = await startSandbox({ dir, mounts: [projectDir], onProgress: say });
  const worker = new DevWorker(configFile, sandbox, say);

  let settling: NodeJS.Timeout | undefined;
  const watcher = watchSources(projectDir)
    .on('error', (error) => say(`Cannot watch for changes: ${messageOf(error)}`))
    .on('all', (event, path) => {
      // JSON is as often a job's output as a config's input.
      const isData = path.endsWith('.json') && worker.facts && !worker.facts.imports.includes(path);
      if (event.endsWith('Dir') || isData) return;
      clearTimeout(settling);
      settling = setTimeout(() => {
        say(`${relative(projectDir, path)} changed. Reloading.`);
        void worker.reload();
      }, SETTLE_MS);
    });
  await new Promise<void>((resolve) => watcher.once('ready', resolve));

  async function stop(): Promise<void> {
    await watcher.close();
    clearTimeout(settling);
    await worker.stop();
    await sandbox.stop();
    lock.close();
  }
  return { sandbox, worker, stop };
}

const watchSources = (dir: string): FSWatcher =>
  watch(dir, {
    ignoreInitial: true,
    ignorePermissionErrors: true,
    ignored: (path, stats) => NOT_SOURCE.test(relative(dir, path)) || (stats?.isFile() === true && !SOURCE.test(path)),
  });

/** An abstract socket is a lock that the kernel frees when its holder dies, so it is never stale. */
async function lockProject(dir: string): Promise<Server> {
  const lock = createServer((socket) => socket.destroy()).unref();
  lock.listen(`\0sparkdag-dev-${shortHash(await realpath(dir), 20)}`);
  await once(lock, 'listening').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EADDRINUSE') throw error;
    throw new SparkdagError(`\`sparkdag dev\` is already running in ${dir}. Use that one, or stop it first.`);
  });
  return lock;
}
