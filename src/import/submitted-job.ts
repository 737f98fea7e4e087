import type { PolicyOptions } from '../dag/options.ts';
import { problemsOf } from '../dag/zod-problems.ts';
import { shortHash } from '../names.ts';
import { formatProblem, isError, SparkdagError } from '../problems.ts';
import { checkSparkJob } from '../spark/check.ts';
import type { ReadFile } from '../spark/job-files.ts';
import { type SparkOptions, sparkOptionsSchema } from '../spark/options.ts';
import { redactor } from '../spark/redact.ts';
import { claimName } from './imported.ts';
import type { Submission } from './spark-submit.ts';

type Policy = Pick<PolicyOptions, 'restart' | 'timeouts'>;

/** What a worker gets in place of a deployed config. It needs no file. */
export interface SubmittedJob {
  /** Fit for a DAG, which Spark's own app name need not be. */
  name: string;
  options: SparkOptions & Policy;
}

/** Every setting stays in `conf` under Spark's own key, where it means what it does to spark-submit. */
export function prepareJob(
  submission: Submission,
  { sparkVersion, ...policy }: Policy & Pick<SparkOptions, 'sparkVersion'>,
  readFile: ReadFile,
): { job: SubmittedJob; warnings: string[] } {
  const { name, main, args, proxyUser, master, deployMode, conf, confFiles } = submission;
  refuseOtherModes(submission);
  const options: SparkOptions = {
    appName: name,
    main,
    class: submission.class,
    args,
    proxyUser,
    sparkVersion,
    conf: { ...Object.fromEntries(conf), ...(master && { 'spark.master': master }) },
    confFiles,
    // spark-submit does not escape `$(NAME)`, and scripts rely on it.
    expandVariables: true,
  };
  // The checks read every file that the job needs from this machine.
  const inlineFiles = new Map<string, string>();
  const keepFile: ReadFile = (path) => {
    const content = readFile(path);
    inlineFiles.set(path, Buffer.from(content).toString('base64'));
    return content;
  };
  const malformed = problemsOf(sparkOptionsSchema, options, '');
  const problems = malformed.length > 0 ? malformed : checkSparkJob([options], { readFile: keepFile });
  const lines = (wanted: boolean) =>
    problems.filter((problem) => isError(problem) === wanted).map((problem) => inFlagTerms(formatProblem(problem)));
  if (problems.some(isError)) throw new SparkdagError(`The job cannot run:\n  ${lines(true).join('\n  ')}`);
  const warnings = [...submission.warnings, ...lines(false)];
  if (master && !deployMode)
    warnings.push('With no --deploy-mode, spark-submit would run the driver here. It runs in a pod.');
  const whole = { ...options, ...policy, inlineFiles: Object.fromEntries(inlineFiles) };
  return { job: { name: claimName(name, new Set()), options: whole }, warnings };
}

function refuseOtherModes({ master, deployMode }: Submission): void {
  if (master !== undefined && !master.startsWith('k8s://')) {
    const where = master.startsWith('yarn') ? 'YARN' : `"${master}"`;
    throw new SparkdagError(
      `The master is ${where}, and sparkdag runs Spark on Kubernetes only. Leave out --master, or give it k8s://URL.`,
    );
  }
  if (deployMode !== undefined && deployMode !== 'cluster') {
    throw new SparkdagError(
      `The deploy mode is "${deployMode}". In client mode the driver runs inside this command and dies with it, so the job could not be durable. Use --deploy-mode cluster.`,
    );
  }
}

const inFlagTerms = (problem: string): string =>
  problem
    .replace(/^conf\./, '')
    .replace(/^sparkVersion:/, '--spark-version:')
    .replace('Set image here or in the defaults.', 'Add --conf spark.kubernetes.container.image=IMAGE.');

/**
 * Tells one job from another. Credentials are left out, so that it may go into history and a job stays the same when
 * they rotate. So is the policy, which does not change what the job does.
 */
export function digestOf({ name, options }: SubmittedJob): string {
  const { conf, args, restart, timeouts, ...rest } = options;
  const redact = redactor([]);
  const settings = Object.entries(conf ?? {}).map(([key, value]) => redact(`${key}=${value}`));
  return shortHash([name, rest, settings.sort(), args?.length, redact(args?.join(' ') ?? '')], 20);
}
