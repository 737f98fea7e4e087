import { posix } from 'node:path';
import { messageOf, SparkdagError } from '../../problems.ts';
import { localPath } from '../../spark/job-files.ts';
import { FILE_LISTS, FILL_IN, K8S, ROLES } from '../../spark/keys.ts';
import { claimName, type FindFile, type Imported, type ImportedJob, NEVER_RESTARTED, type Note } from '../imported.ts';
import { hasMarks, type Placeholders, withoutMarks } from '../placeholders.ts';
import { readSubmission, type Submitter } from '../spark-submit.ts';
import { type CommandLine, isFlag, parseCommandLine } from '../submit-flags.ts';
import type { SubmitCall } from './findings.ts';
import type { Condition } from './flow.ts';
import { Shell } from './shell.ts';

/** The files that the imported one names. */
export type Neighbours = Omit<Submitter, 'variables'> & { findFile: FindFile };

const PATH_KEYS = [...Object.values(FILE_LISTS), ...ROLES.map((role) => `${K8S}.${role}.podTemplateFile`)];

/** One DAG, with a stage for each spark-submit in a shell script. */
export function readScript(text: string, fileName: string, placeholders: Placeholders, files: Neighbours): Imported {
  const { found } = new Shell(text, placeholders);
  const switches = new Map<Condition, string>();
  const names = new Set<string>();
  const jobs = found.calls.map((call) => {
    try {
      const job = jobOf(call, names, placeholders, files);
      const { condition } = call;
      if (!condition) return job;
      const wanted = `run_${job.name.replace(/[^\p{L}\d]+/gu, '_')}`;
      const param = switches.get(condition) ?? claimName(wanted, new Set(switches.values()));
      switches.set(condition, param);
      return { ...job, switch: { param, line: condition.line } };
    } catch (error) {
      if (!(error instanceof SparkdagError)) throw error;
      throw new SparkdagError(`line ${call.line}: ${placeholders.replace(error.message, ({ name }) => `$${name}`)}`);
    }
  });
  const others = [...found.otherCommands].map(([program, lines]) => `${program} (line ${[...lines].join(', ')})`);
  const exported = new Set([...found.exported, ...found.calls.flatMap(({ variables }) => Object.keys(variables))]);
  exported.delete('SPARK_HOME');
  const notes = [
    'A script has no schedule. Add the one that started it, as in `schedule: { cron, timeZone, paused: true }`.',
    ...(jobs.length > 1
      ? ['Stages keep the order of the script, and each starts only if those before it succeeded.']
      : []),
    ...(others.length > 0
      ? [`Not carried over: ${others.join(', ')}. A dag.container or dag.task stage can do such work.`]
      : []),
    ...(exported.size > 0
      ? [
          `Not carried over: spark-submit's environment (${[...exported].join(', ')}), which a driver in client mode saw too. Put what the job reads in env.`,
        ]
      : []),
    ...(found.decided.size > 0
      ? [
          `The script's own values decide the conditions on line ${[...found.decided].join(', ')}. What they rule out is left out.`,
        ]
      : []),
    ...found.notes,
  ];
  const name = claimName(posix.parse(fileName).name, new Set());
  return { dags: jobs.length > 0 ? [{ name, jobs, notes: notes.map((note) => ({ text: note })) }] : [], notes: [] };
}

function jobOf(call: SubmitCall, names: Set<string>, placeholders: Placeholders, files: Neighbours): ImportedJob {
  const notes: Note[] = [];
  const note = (text: string, at?: string) => notes.push({ text, at });
  const line = commandLineOf(call.argv, placeholders, note);
  const locate = (uri: string) => inFolder(call.folder, uri, files.findFile);
  const readText = (path: string) => {
    try {
      return files.readText(locate(placeholders.sample(path)));
    } catch (error) {
      note(`${messageOf(error)} Write its settings here, or put it there and import again.`, 'conf');
      return `spark.properties.file=${FILL_IN}`;
    }
  };
  const submission = readSubmission(line, { variables: call.variables, readText, listFiles: files.listFiles });
  const { name, main, args, proxyUser, master, deployMode, conf, confFiles, warnings } = submission;
  for (const [key, uris] of conf) if (PATH_KEYS.includes(key)) conf.set(key, uris.split(',').map(locate).join(','));
  for (const warning of warnings) note(warning);
  const confFolders = ['SPARK_CONF_DIR', 'SPARK_HOME', 'HADOOP_CONF_DIR'].filter((key) => call.variables[key]);
  if (confFolders.length > 0 && Object.keys(confFiles).length === 0) {
    note(
      `No conf file was found under ${confFolders.join(' or ')} on this machine. Name any that the job needs in confFiles or hadoopConfigMap.`,
    );
  }
  const where = master && placeholders.sample(master);
  if (master && !hasMarks(master) && !master.startsWith('k8s://')) {
    note(`It ran on the master "${where}". Here it runs on Kubernetes, so check its image, paths and resources.`);
  } else if (where)
    note(`Its master was ${where}. Here it runs in the config's default cluster, which must be that one.`);
  if (deployMode === 'client') note('It ran in client mode. Here the driver runs in a pod, and sees no local file.');
  const { loop } = call;
  const forEach = loop && !loop.isRetry ? FILL_IN : undefined;
  if (forEach) note(`The loop on line ${loop?.line} repeated it. List its items here, and read run.item.`, 'forEach');
  else if (loop) note(`The loop on line ${loop.line} seems to retry it, as \`{ maxFailures }\` would here.`, 'restart');
  note(`spark-submit runs a job once. ${NEVER_RESTARTED}`, 'restart');
  const isNamed = line.flags.has('--name') || name !== (submission.class ?? posix.basename(main));
  if (isNamed) conf.set('spark.app.name', name);
  const fromFile = submission.class?.split('.').at(-1) ?? posix.parse(withoutMarks(main)).name;
  return {
    name: claimName(isNamed ? name : fromFile, names),
    after: call.after,
    conf,
    fields: { forEach, main: locate(main), class: submission.class, args, proxyUser, confFiles, restart: 'never' },
    notes,
  };
}

/** After `cd`, a relative path starts there. One from `$(dirname $0)` is relative too, so a file beside the script counts. */
function inFolder(folder: string, uri: string, findFile: FindFile): string {
  const path = localPath(uri);
  if (folder === '.' || !path || !uri.startsWith(path) || path.startsWith('/') || hasMarks(folder + path)) return uri;
  return findFile(path) && !findFile(posix.join(folder, path)) ? uri : posix.join(folder, uri);
}

/** `$SPARK_OPTS` from outside the script stands where options do, and is no application. */
function commandLineOf(argv: string[], placeholders: Placeholders, note: (text: string) => void): CommandLine {
  const line = parseCommandLine(argv.map((word, index) => unknownSetting(word, argv[index - 1], placeholders)));
  if (line.conf.delete(UNKNOWN_KEY)) note('Not carried over: a --conf whose key comes from outside the script.');
  const input = placeholders.sole(line.main ?? '');
  const [next] = line.args;
  if (!input || next === undefined || !(isFlag(next) || /opt|args|conf|flag|param/i.test(input.name))) return line;
  note(`Not carried over: the options in ${input.origin}, which the script does not set.`);
  return commandLineOf(argv.toSpliced(argv.length - line.args.length - 1, 1), placeholders, note);
}

const UNKNOWN_KEY = 'spark.unknown';

const unknownSetting = (word: string, previous: string | undefined, placeholders: Placeholders): string =>
  previous === '--conf' && placeholders.sole(word) ? `${UNKNOWN_KEY}=` : word;
