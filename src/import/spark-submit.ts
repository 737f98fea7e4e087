import { posix } from 'node:path';
import { parseLines } from 'dot-properties';
import { SparkdagError } from '../problems.ts';
import { ENV_PREFIX, K8S } from '../spark/keys.ts';
import { type CommandLine, SETTING_FLAGS, UsageError } from './submit-flags.ts';

/** The machine on which spark-submit would have run. */
export interface Submitter {
  variables: Record<string, string | undefined>;
  /** Throws a SparkdagError when it cannot. */
  readText(path: string): string;
  /** The names of a folder's files, and none where there is no such folder. */
  listFiles(folder: string): string[];
}

/** A command line, joined with everything else that spark-submit reads. */
export interface Submission {
  name: string;
  main: string;
  class: string | undefined;
  args: string[];
  proxyUser: string | undefined;
  master: string | undefined;
  deployMode: string | undefined;
  conf: Map<string, string>;
  /** Paths by file name, from Spark's conf folder and Hadoop's. */
  confFiles: Record<string, string>;
  /** What has no effect. */
  warnings: string[];
}

const POD_NAME = `${K8S}.driver.pod.name`;
const DEFAULTS_FILE = 'spark-defaults.conf';
const NOT_SHIPPED = /\.template$|^spark.*\.(conf|properties)$|\.(gz|zip|jar|tar)$/;

/** The variables that fill in for a setting that nothing else gives. */
const FALLBACK_VARIABLES = {
  'spark.master': 'MASTER',
  'spark.remote': 'SPARK_REMOTE',
  'spark.submit.deployMode': 'DEPLOY_MODE',
  'spark.driver.memory': 'SPARK_DRIVER_MEMORY',
  'spark.executor.memory': 'SPARK_EXECUTOR_MEMORY',
  'spark.executor.cores': 'SPARK_EXECUTOR_CORES',
};

const PYTHON_VARIABLES = {
  'spark.pyspark.python': 'PYSPARK_PYTHON',
  'spark.pyspark.driver.python': 'PYSPARK_DRIVER_PYTHON',
};

const IDLE_FLAGS = {
  '--queue': 'it names a YARN queue',
  '--supervise': 'it is for standalone clusters. The restart policy takes its place',
};

/** From the strongest: a setting's own flag, `--conf`, the properties file, spark-defaults.conf, the environment. */
export function readSubmission({ flags, conf: given, main, args }: CommandLine, submitter: Submitter): Submission {
  if (!main) throw new UsageError('No application is named. Put its jar, .py or .R file after the options.');
  if (!main.trim())
    throw new UsageError('The application is a blank word. Look for a space after a line\'s closing "\\".');
  const { variables } = submitter;
  const confFolder = variables.SPARK_CONF_DIR || (variables.SPARK_HOME && posix.join(variables.SPARK_HOME, 'conf'));
  const sparkFiles = filesIn(confFolder, submitter);
  const ownFile = flags.get('--properties-file');
  const defaultsFile = (ownFile === undefined || flags.has('--load-spark-defaults')) && sparkFiles.get(DEFAULTS_FILE);
  const fallbacks = { ...FALLBACK_VARIABLES, ...(main.endsWith('.py') && PYTHON_VARIABLES) };
  const conf = new Map([
    ...entriesSet(Object.entries(fallbacks).map(([key, name]) => [key, variables[name] || undefined])),
    ...[defaultsFile, ownFile].flatMap((file) => (file ? propertiesOf(submitter.readText(file)) : [])),
    ...given,
    ...entriesSet(Object.entries(SETTING_FLAGS).map(([flag, key]) => [key, flags.get(flag)])),
  ]);
  const warnings = Object.entries(IDLE_FLAGS)
    .filter(([flag]) => flags.has(flag))
    .map(([flag, reason]) => `${flag} has no effect on Kubernetes: ${reason}.`);
  warnings.push(...dropIdleKeys(conf));
  if (sparkFiles.has('spark-env.sh')) warnings.push('spark-env.sh is not run here. Export what it sets beforehand.');
  for (const name of ['keytab', 'principal']) {
    const legacy = conf.get(`spark.yarn.${name}`);
    if (legacy && !conf.has(`spark.kerberos.${name}`)) conf.set(`spark.kerberos.${name}`, legacy);
  }
  const hadoopFiles = filesIn(variables.HADOOP_CONF_DIR, submitter);
  if (hadoopFiles.size > 0 && conf.has('spark.kubernetes.hadoop.configMapName')) {
    throw new SparkdagError('Both HADOOP_CONF_DIR and spark.kubernetes.hadoop.configMapName are set. Unset one.');
  }
  if (hadoopFiles.size > 0) conf.set(`${ENV_PREFIX.driver}HADOOP_CONF_DIR`, '/opt/spark/conf');
  return {
    name: take(conf, 'spark.app.name') ?? flags.get('--class') ?? posix.basename(main),
    main,
    class: flags.get('--class'),
    args,
    proxyUser: flags.get('--proxy-user'),
    master: take(conf, 'spark.master'),
    deployMode: take(conf, 'spark.submit.deployMode'),
    conf,
    // Spark's conf folder is on the class path of driver and executors, which is where Hadoop looks for its files.
    confFiles: Object.fromEntries([...hadoopFiles, ...sparkFiles].filter(([name]) => !NOT_SHIPPED.test(name))),
    warnings,
  };
}

/** Removes a setting, and returns its value. */
function take(conf: Map<string, string>, key: string): string | undefined {
  const value = conf.get(key);
  conf.delete(key);
  return value;
}

/** Removes the settings that Spark would ignore, and the pod's name, and says so. */
export function dropIdleKeys(conf: Map<string, string>): string[] {
  const foreign = [...conf.keys()].filter((key) => !key.startsWith('spark.'));
  for (const key of foreign) conf.delete(key);
  const warnings = foreign.map((key) => `Spark ignores the setting "${key}", which does not start with "spark.".`);
  if (conf.delete(POD_NAME))
    warnings.push(`${POD_NAME} is left out: the name that sparkdag gives keeps a second driver out.`);
  return warnings;
}

const entriesSet = (entries: [string, string | undefined][]) =>
  entries.filter((entry): entry is [string, string] => entry[1] !== undefined);

const filesIn = (folder: string | undefined, { listFiles }: Submitter): Map<string, string> =>
  new Map(folder ? listFiles(folder).map((name) => [name, posix.join(folder, name)]) : []);

/** Spark trims each value, except for line breaks. */
const propertiesOf = (text: string): [string, string][] =>
  parseLines(text)
    .filter((line) => Array.isArray(line))
    .map(([key = '', value = '']) => [key, value.replace(/^[ \t\f]+|[ \t\f]+$/g, '')]);
