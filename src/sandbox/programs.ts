import { existsSync, globSync } from 'node:fs';
import { join } from 'node:path';
import { SparkdagError } from '../problems.ts';
import {
  fromConda,
  fromPyPi,
  installFromDebian,
  onPath,
  outputOf,
  type Progress,
  unpackedFromDebian,
} from './install.ts';

/** How to run a program: put its arguments after `argv`, and add `env` to the environment. */
export interface Program {
  argv: [file: string, ...args: string[]];
  env: Record<string, string>;
}

type Source = (progress: Progress) => Promise<Program>;

/** conda-forge builds these programs for x86_64 alone. */
const isX64 = process.arch === 'x64';
const KUBERNETES = '1.34.3';

const PROGRAMS = {
  temporal: goProgram('temporalio-cli=1.7.0', 'temporal'),
  'kube-apiserver': goProgram(`kubernetes-server=${KUBERNETES}`, 'kube-apiserver'),
  'kube-scheduler': goProgram(`kubernetes-server=${KUBERNETES}`, 'kube-scheduler'),
  'kube-controller-manager': goProgram(`kubernetes-server=${KUBERNETES}`, 'kube-controller-manager'),
  kubectl: goProgram(`kubernetes-client=${KUBERNETES}`, 'kubectl'),
  etcd: isX64
    ? goProgram('etcd=3.4.16', 'etcd')
    : debianServer('etcd-server', 'etcd', { ETCD_UNSUPPORTED_ARCH: process.arch }),
  bwrap,
  setpriv: systemProgram('util-linux', 'setpriv'),
  // Spark 3.5 supports no later Java or Python.
  'spark-3.5.10': spark('3.5.10', java(17), python('3.11')),
  'spark-4.3.0': spark('4.3.0', java(25), python('3.15')),

  // Only tests and benchmarks use the rest.
  'python-3.14': python('3.14'),
  helm: goProgram('kubernetes-helm=4.2.0', 'helm'),
  'docker-compose': goProgram('docker-compose=5.5.1', 'docker-compose'),
  seaweedfs: goProgram('seaweedfs=4.18', 'weed'),
  prometheus: debianServer('prometheus', 'prometheus'),
  promtool: debianServer('prometheus', 'promtool'),
  alertmanager,
  chromium: systemProgram('chromium', 'chromium'),
} satisfies Record<string, Source>;

export type ProgramName = keyof typeof PROGRAMS;

export const SPARK_VERSIONS = Object.keys(PROGRAMS).flatMap((name) => name.match(/(?<=^spark-).*/) ?? []);

const found = new Map<ProgramName, Promise<Program>>();

const toStderr: Progress = (line) => void process.stderr.write(`${line}\n`);

/** Installs those that are missing. Any number of processes may call it at once. */
export async function ensurePrograms<Name extends ProgramName>(
  names: readonly Name[],
  onProgress: Progress = toStderr,
): Promise<Record<Name, Program>> {
  if (process.platform !== 'linux') {
    throw new SparkdagError('The sandbox runs on Linux only. Use WSL 2 or a Linux VM, or set KUBECONFIG to a cluster.');
  }
  const programs = {} as Record<Name, Program>;
  for (const name of names) {
    const program = found.get(name) ?? PROGRAMS[name](onProgress);
    found.set(name, program);
    program.catch(() => found.delete(name));
    programs[name] = await program;
  }
  return programs;
}

export type SparkEnv = Record<'SPARK_HOME' | 'JAVA_HOME' | 'PYSPARK_PYTHON', string>;

/** Where a pinned Spark version is, with its Java and Python. They are installed on first use. */
export async function ensureSpark(version: string, onProgress?: Progress): Promise<SparkEnv> {
  const name = `spark-${version}` as ProgramName;
  if (!(name in PROGRAMS)) {
    throw new SparkdagError(`The sandbox has no Spark ${version}. Use ${SPARK_VERSIONS.join(' or ')}.`);
  }
  return (await ensurePrograms([name], onProgress))[name].env as SparkEnv;
}

/** A self-contained x86_64 program from conda-forge. Any other CPU emulates it. */
function goProgram(spec: string, binary: string): Source {
  return async (progress): Promise<Program> => {
    const file = join(await fromConda(spec, ['--platform', 'linux-64', '--no-deps'], progress), 'bin', binary);
    if (isX64) return { argv: [file], env: {} };
    const libraries = '/usr/x86_64-linux-gnu';
    if (!onPath('qemu-x86_64-static') || !existsSync(join(libraries, 'lib/libc.so.6'))) {
      await installFromDebian(['qemu-user-static', 'libc6-amd64-cross'], progress);
    }
    return { argv: ['qemu-x86_64-static', file], env: { QEMU_LD_PREFIX: libraries } };
  };
}

function debianServer(debianPackage: string, binary: string, env: Program['env'] = {}): Source {
  return async (progress) => {
    const file = onPath(binary) ?? join(await unpackedFromDebian(debianPackage, progress), 'usr/bin', binary);
    return { argv: [file], env };
  };
}

/** Debian's build reads its templates from a fixed path, so the unpacked ones are mounted there. */
async function alertmanager(progress: Progress): Promise<Program> {
  const root = await unpackedFromDebian('prometheus-alertmanager', progress);
  const view = ['--dev-bind', '/', '/', '--ro-bind', join(root, 'usr/share'), '/usr/share', '--die-with-parent'];
  return { argv: [...(await bwrap(progress)).argv, ...view, join(root, 'usr/bin/prometheus-alertmanager')], env: {} };
}

function systemProgram(debianPackage: string, binary: string): Source {
  return async (progress) => {
    if (!onPath(binary)) await installFromDebian([debianPackage], progress);
    return { argv: [onPath(binary) ?? binary], env: {} };
  };
}

/** The system's own comes first, since some distributions let only that one create namespaces. */
async function bwrap(progress: Progress): Promise<Program> {
  if (onPath('bwrap') || !isX64) return systemProgram('bubblewrap', 'bwrap')(progress);
  return { argv: [join(await fromConda('bubblewrap=0.11.1', [], progress), 'bin/bwrap')], env: {} };
}

/** The machine's own if it is of that release. `env` holds `JAVA_HOME`. */
function java(release: number): Source {
  const at = (home: string): Program => ({ argv: [join(home, 'bin/java')], env: { JAVA_HOME: home } });
  return async (progress) => {
    for (const file of [onPath('java'), ...globSync('/usr/lib/jvm/*/bin/java')]) {
      // The file may be a link, or a version manager's shim.
      const printed = file && (await outputOf([file, '-XshowSettings:properties', '-version']).catch(() => ''));
      const home = printed?.match(/java\.home = (.+)/)?.[1];
      if (home && printed?.includes(`java.specification.version = ${release}\n`)) return at(home);
    }
    return at(join(await fromConda(`openjdk=${release}`, [], progress), 'lib/jvm'));
  };
}

/** That release with pip. The machine's own is asked for its folder, because it may be a link or a version manager's shim. */
function python(release: string): Source {
  const probe = 'import sys, pip; print(sys.prefix)';
  return async (progress) => {
    const own = await outputOf([`python${release}`, '-W', 'ignore', '-c', probe]).catch(() => undefined);
    const prefix = own?.trim() ?? (await fromConda(`python=${release}`, ['pip'], progress));
    return { argv: [join(prefix, `bin/python${release}`)], env: {} };
  };
}

/** `spark-submit`, from the pyspark package, which holds all of Spark's jars. */
function spark(version: string, itsJava: Source, itsPython: Source): Source {
  return async (progress) => {
    const [{ env }, { argv }] = [await itsJava(progress), await itsPython(progress)];
    const home = join(await fromPyPi(`pyspark==${version}`, argv, progress), 'pyspark');
    return { argv: [join(home, 'bin/spark-submit')], env: { ...env, SPARK_HOME: home, PYSPARK_PYTHON: argv[0] } };
  };
}
