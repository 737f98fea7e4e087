import { SparkdagError } from '../problems.ts';

/** A command line that spark-submit would not take either. */
export class UsageError extends SparkdagError {}

/** The flags that stand for one setting, and win over it. */
export const SETTING_FLAGS: Record<string, string> = {
  '--master': 'spark.master',
  '--remote': 'spark.remote',
  '--deploy-mode': 'spark.submit.deployMode',
  '--name': 'spark.app.name',
  '--jars': 'spark.jars',
  '--files': 'spark.files',
  '--archives': 'spark.archives',
  '--py-files': 'spark.submit.pyFiles',
  '--packages': 'spark.jars.packages',
  '--exclude-packages': 'spark.jars.excludes',
  '--repositories': 'spark.jars.repositories',
  '--driver-memory': 'spark.driver.memory',
  '--driver-cores': 'spark.driver.cores',
  '--driver-java-options': 'spark.driver.extraJavaOptions',
  '--driver-class-path': 'spark.driver.extraClassPath',
  '--driver-default-class-path': 'spark.driver.defaultExtraClassPath',
  '--driver-library-path': 'spark.driver.extraLibraryPath',
  '--executor-memory': 'spark.executor.memory',
  '--executor-cores': 'spark.executor.cores',
  '--num-executors': 'spark.executor.instances',
  '--total-executor-cores': 'spark.cores.max',
  '--principal': 'spark.kerberos.principal',
  '--keytab': 'spark.kerberos.keytab',
};

const OTHER_FLAGS = ['--conf', '--class', '--proxy-user', '--properties-file', '--queue', '--kill', '--status'];
const SWITCHES = ['--load-spark-defaults', '--supervise', '--verbose', '--version', '--help', '--usage-error'];
const ALIASES = new Map([
  ['-c', '--conf'],
  ['-v', '--verbose'],
  ['-h', '--help'],
]);

export interface CommandLine {
  /** The last value of each flag, by its long name. A switch has an empty one. */
  flags: Map<string, string>;
  conf: Map<string, string>;
  main: string | undefined;
  args: string[];
  /** The words of the caller's own flags. */
  own: string[];
}

/**
 * Reads a command line as spark-submit does: a flag takes the next word whatever it looks like, and everything after
 * the first word that is no flag belongs to the application. `ownFlags` says whether each further flag takes a value.
 */
export function parseCommandLine(argv: readonly string[], ownFlags = new Map<string, boolean>()): CommandLine {
  const line: CommandLine = { flags: new Map(), conf: new Map(), main: undefined, args: [], own: [] };
  const words = [...argv];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (!word.startsWith('-')) return { ...line, main: word, args: words };
    const [, written = word, attached] = /^(--[^=]+)=(.+)$/s.exec(word) ?? [];
    const flag = ALIASES.get(written) ?? written;
    const takesValue = ownFlags.get(flag) ?? (flag in SETTING_FLAGS || OTHER_FLAGS.includes(flag));
    if (!takesValue && !ownFlags.has(flag) && !SWITCHES.includes(flag)) {
      throw new UsageError(`spark-submit has no option ${flag}. An application's own options go after its file.`);
    }
    const value = takesValue ? (attached ?? words.shift()) : '';
    if (value === undefined) throw new UsageError(`${flag} needs a value.`);
    if (ownFlags.has(flag)) line.own.push(...(takesValue ? [flag, value] : [word]));
    else if (flag === '--conf') addSetting(line, ...splitSetting(value, line.conf.size));
    else line.flags.set(flag, value);
  }
  return line;
}

/** Spark's launcher takes the flags for the driver's JVM as `--conf`, so for these alone the later of the two wins. */
const LAUNCHER_FLAGS = ['--driver-memory', '--driver-java-options', '--driver-class-path', '--driver-library-path'];

function addSetting({ conf, flags }: CommandLine, key: string, value: string): void {
  conf.set(key, value);
  for (const flag of LAUNCHER_FLAGS) if (SETTING_FLAGS[flag] === key) flags.delete(flag);
}

function splitSetting(setting: string, earlier: number): [key: string, value: string] {
  const at = setting.indexOf('=');
  if (at >= 0) return [setting.slice(0, at), setting.slice(at + 1)];
  // A word that is no key may be a credential that lost its key.
  const which = /^spark\.[\w.-]+$/.test(setting) ? setting : `number ${earlier + 1}`;
  throw new UsageError(`--conf ${which} has no "=". Write --conf KEY=VALUE, with no space around the "=".`);
}

export const isFlag = (word: string): boolean =>
  [...Object.keys(SETTING_FLAGS), ...OTHER_FLAGS].includes(word.split('=')[0] ?? '');
