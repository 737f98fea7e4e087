import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import envPaths from 'env-paths';
import lockfile from 'proper-lockfile';
import { formatMillis } from '../duration.ts';
import { messageOf, SparkdagError } from '../problems.ts';

export type Progress = (line: string) => void;

const STILL_INSTALLING_MS = 15_000;

const cacheDir = (): string => resolve(process.env.SPARKDAG_CACHE || envPaths('sparkdag', { suffix: '' }).cache);

export const onPath = (name: string): string | undefined =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => resolve(folder, name))
    .find((file) => existsSync(file));

/** What the command printed, on both streams. */
export async function outputOf([file = '', ...args]: string[], cwd?: string): Promise<string> {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  const { stdout, stderr } = await promisify(execFile)(file, args, { cwd, env, maxBuffer: 64 * 2 ** 20 });
  return stdout + stderr;
}

/** Installs a conda-forge package, such as `etcd=3.4.16`, and returns its prefix. */
export function fromConda(spec: string, flags: string[], progress: Progress): Promise<string> {
  return cached(spec, 'conda-forge', progress, async (dir) => {
    if (!onPath('micromamba')) {
      throw new SparkdagError(
        'micromamba is not on PATH. It is one file and needs no root: follow "Micromamba Installation" in the ' +
          'Mamba manual, or run `conda install -c conda-forge micromamba`.',
      );
    }
    await outputOf([
      'micromamba',
      'create',
      '-y',
      '-p',
      dir,
      '--override-channels',
      '-c',
      'conda-forge',
      ...flags,
      spec,
    ]);
  });
}

/** Installs a PyPI package without its dependencies, and returns the folder that holds it. */
export const fromPyPi = (spec: string, python: string[], progress: Progress): Promise<string> =>
  cached(spec, 'PyPI', progress, async (dir) => {
    await outputOf([...python, '-m', 'pip', 'install', '--no-deps', '--no-compile', '--target', dir, spec]);
  });

/** Unpacks a Debian package and returns its root. Installing a server's package would also start it as a service. */
export const unpackedFromDebian = (name: string, progress: Progress): Promise<string> =>
  cached(name, 'Debian', progress, async (dir) => {
    await mkdir(dir);
    await apt(['download', name], dir);
    for (const archive of await readdir(dir)) {
      await outputOf(['dpkg-deb', '--extract', archive, '.'], dir);
      await rm(join(dir, archive));
    }
  });

/** Installs Debian packages for the whole machine when run as root; otherwise names the command that will. */
export async function installFromDebian(names: string[], progress: Progress): Promise<void> {
  const list = names.join(' ');
  if (!isRoot()) throw new SparkdagError(`The sandbox needs ${list}. Run \`sudo apt-get install ${list}\`.`);
  await locked('apt', progress, () =>
    reported(`${list} from Debian`, progress, () => apt(['install', '-y', '--no-install-recommends', ...names])),
  );
}

const isRoot = (): boolean => process.getuid?.() === 0;

async function apt(args: string[], cwd?: string): Promise<void> {
  if (!onPath('apt-get')) {
    throw new SparkdagError("This machine has no apt-get. Install it with the system's package manager.");
  }
  const command = ['apt-get', '-o', 'DPkg::Lock::Timeout=600', ...args];
  await outputOf(command, cwd).catch(async (error: unknown) => {
    if (!isRoot()) throw new SparkdagError(`${messageOf(error)}\nRun \`sudo apt-get update\`, then try again.`);
    // A fresh machine has no package lists.
    await outputOf(['apt-get', 'update']);
    await outputOf(command, cwd);
  });
}

/** A conda prefix cannot be moved into place, so a marker, written last, is what makes an install count. */
export async function cached(
  spec: string,
  source: string,
  progress: Progress,
  install: (dir: string) => Promise<void>,
): Promise<string> {
  const name = `${spec.replace(/=+/, '-')}-${process.arch}`;
  const dir = join(cacheDir(), name);
  const marker = join(dir, '.installed');
  if (existsSync(marker)) return dir;
  await locked(name, progress, async () => {
    if (existsSync(marker)) return;
    await rm(dir, { recursive: true, force: true });
    await reported(`${spec} from ${source} into ${dir}`, progress, () => install(dir));
    await writeFile(marker, '');
  });
  return dir;
}

async function locked(name: string, progress: Progress, work: () => Promise<void>): Promise<void> {
  await mkdir(cacheDir(), { recursive: true });
  const path = join(cacheDir(), name);
  const options = { realpath: false, stale: 60_000, update: 5000 };
  if (await lockfile.check(path, options)) progress(`Waiting for another install of ${name}`);
  const release = await lockfile.lock(path, { ...options, retries: { retries: 3600, factor: 1, minTimeout: 1000 } });
  await work().finally(release);
}

async function reported(what: string, progress: Progress, work: () => Promise<void>): Promise<void> {
  const started = Date.now();
  const elapsed = () => formatMillis(Date.now() - started);
  const [name] = what.split(' from ');
  progress(`Installing ${what}`);
  const ticker = setInterval(() => progress(`  still installing ${name} (${elapsed()})`), STILL_INSTALLING_MS);
  try {
    await work();
    progress(`Installed ${name} in ${elapsed()}`);
  } catch (error) {
    const [command, ...output] = messageOf(error).trim().split('\n');
    throw new SparkdagError([`Cannot install ${name}. ${command}`, ...output.slice(-10)].join('\n'));
  } finally {
    clearInterval(ticker);
  }
}
