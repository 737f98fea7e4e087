import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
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
  java,
  python,
  'spark-3.5.5': spark('3.5.5'),
  'spark-4.1.2': spark('4.1.2'),

  // Only tests use the rest.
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

/** The `SPARK_HOME` of a pinned Spark version, which is installed on first use. */
export async function sparkHome(version: string, onProgress?: Progress): Promise<string> {
  const name = `spark-${version}` as ProgramName;
  if (!(name in PROGRAMS)) {
    throw new SparkdagError(`The sandbox has no Spark ${version}. Use ${SPARK_VERSIONS.join(' or ')}.`);
  }
  const programs = await ensurePrograms([name], onProgress);
  return dirname(dirname(programs[name].argv[0]));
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

/** Java 17 is the one release that both Spark versions support. `env` holds `JAVA_HOME`. */
async function java(progress: Progress): Promise<Program> {
  const debianHome = `/usr/lib/jvm/java-17-openjdk-${isX64 ? 'amd64' : process.arch}`;
  const at = (home: string): Program => ({ argv: [join(home, 'bin/java')], env: { JAVA_HOME: home } });
  const file = await realpath(onPath('java') ?? join(debianHome, 'bin/java')).catch(() => undefined);
  for (const home of file ? [dirname(dirname(file)), debianHome] : []) {
    const version = await outputOf([join(home, 'bin/java'), '-version']).catch(() => '');
    if (/version "17\b/.test(version)) return at(home);
  }
  if (isX64) return at(join(await fromConda('openjdk=17', [], progress), 'lib/jvm'));
  await installFromDebian(['openjdk-17-jre-headless'], progress);
  return at(debianHome);
}

/** Python 3.10 or later with pip. It is asked for its own path, because `python3` may be a version manager's shim. */
async function python(progress: Progress): Promise<Program> {
  const probe = 'import sys, pip; assert sys.version_info >= (3, 10); print(sys.executable)';
  const file = await outputOf(['python3', '-W', 'ignore', '-c', probe]).catch(() => undefined);
  if (file) return { argv: [file.trim()], env: {} };
  if (isX64) return { argv: [join(await fromConda('python=3.11', ['pip'], progress), 'bin/python3')], env: {} };
  await installFromDebian(['python3', 'python3-pip'], progress);
  return { argv: ['/usr/bin/python3'], env: {} };
}

/** `spark-submit`, from the pyspark package, which holds all of Spark's jars. */
function spark(version: string): Source {
  return async (progress) => {
    const needs = await ensurePrograms(['java', 'python'], progress);
    const home = join(await fromPyPi(`pyspark==${version}`, needs.python.argv, progress), 'pyspark');
    return {
      argv: [join(home, 'bin/spark-submit')],
      env: { ...needs.java.env, SPARK_HOME: home, PYSPARK_PYTHON: needs.python.argv[0] },
    };
  };
}
