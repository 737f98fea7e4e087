import { posix } from 'node:path';
import { messageOf, SparkdagError } from '../../problems.ts';
import { claimName, type Imported, type ImportedJob, NEVER_RESTARTED, type Note } from '../imported.ts';
import { hasMarks, type Placeholders, withoutMarks } from '../placeholders.ts';
import { readSubmission, type Submitter } from '../spark-submit.ts';
import { type CommandLine, isFlag, parseCommandLine } from '../submit-flags.ts';
import { Shell, type SubmitCall } from './shell.ts';

type Files = Omit<Submitter, 'variables'>;

/** One DAG, with a stage for each spark-submit in a shell script. */
export function readScript(text: string, fileName: string, placeholders: Placeholders, files: Files): Imported {
  const shell = new Shell(text, placeholders);
  const names = new Set<string>();
  const jobs = shell.calls.map((call) => {
    try {
      return jobOf(call, names, placeholders, files);
    } catch (error) {
      if (!(error instanceof SparkdagError)) throw error;
      throw new SparkdagError(`line ${call.line}: ${placeholders.replace(error.message, ({ name }) => `$${name}`)}`);
    }
  });
  const others = [...shell.otherCommands].map(([program, lines]) => `${program} (line ${[...lines].join(', ')})`);
  const notes = [
    'A script has no schedule. Add the one that started it, as in `schedule: { cron, timeZone, paused: true }`.',
    ...(jobs.length > 1
      ? ['Stages keep the order of the script, and each starts only if those before it succeeded.']
      : []),
    ...(others.length > 0
      ? [`Not carried over: ${others.join(', ')}. A dag.container or dag.task stage can do such work.`]
      : []),
    ...(shell.exported.size > 0
      ? [
          `What the script exports (${[...shell.exported].join(', ')}) reached spark-submit and not the pods. Put what the job reads in env.`,
        ]
      : []),
    ...shell.notes,
  ];
  const name = claimName(posix.parse(fileName).name, new Set());
  return { dags: jobs.length > 0 ? [{ name, jobs, notes: notes.map((note) => ({ text: note })) }] : [], notes: [] };
}

function jobOf(call: SubmitCall, names: Set<string>, placeholders: Placeholders, files: Files): ImportedJob {
  const notes: Note[] = [];
  const note = (text: string, at?: string) => notes.push({ text, at });
  const line = commandLineOf(call.argv, placeholders, note);
  const readText = (path: string) => {
    try {
      return files.readText(placeholders.sample(path));
    } catch (error) {
      note(`Not carried over: a properties file. ${messageOf(error)} Put it there and import again.`);
      return '';
    }
  };
  const submission = readSubmission(line, { variables: call.variables, readText, listFiles: files.listFiles });
  const { name, main, args, proxyUser, master, deployMode, conf, confFiles, warnings } = submission;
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
  if (call.conditionLine) {
    note(
      `Whether and how often it ran depended on line ${call.conditionLine}. Here it runs once, until you add \`when\` or \`forEach\`.`,
    );
  }
  note(`spark-submit runs a job once. ${NEVER_RESTARTED}`, 'restart');
  const isNamed = line.flags.has('--name') || name !== (submission.class ?? posix.basename(main));
  if (isNamed) conf.set('spark.app.name', name);
  const fromFile = submission.class?.split('.').at(-1) ?? posix.parse(withoutMarks(main)).name;
  return {
    name: claimName(isNamed ? name : fromFile, names),
    after: call.after,
    conf,
    fields: { main, class: submission.class, args, proxyUser, confFiles, restart: 'never' },
    notes,
  };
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
