import type { Command } from 'commander';
import { loadProject } from '../../config/load.ts';
import type { Project } from '../../config/project.ts';
import { problemsInSampleRun } from '../../config/sample-run.ts';
import type { Dag } from '../../dag/define.ts';
import { calendarOf } from '../../dag/identity.ts';
import { dateOf, tickAfter, tickBefore, timeOf } from '../../dag/ticks.ts';
import { formatProblem, isError, type Problem, SparkdagError } from '../../problems.ts';
import { oneLine } from '../../report/plain.ts';
import { startOf } from '../../schedules/declared.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from '../options.ts';
import { paint, signOf } from '../views/text.ts';

const NEXT_TICKS = 3;

function nextTicks(dag: Dag, now: number) {
  const calendar = calendarOf(dag);
  let tick = Math.max(now, startOf(dag) - 1);
  return Array.from({ length: NEXT_TICKS }, () => {
    tick = tickAfter(calendar, tick);
    const interval = { start: timeOf(calendar, tickBefore(calendar, tick)), end: timeOf(calendar, tick) };
    return { date: dateOf(calendar, tick), interval };
  });
}

function inspect(project: Project, dag: Dag, now: number) {
  const problems = [
    ...project.problemsOf(dag),
    ...(project.isValid(dag) ? problemsInSampleRun(project, dag, now) : []),
  ];
  const valid = !problems.some(isError);
  const schedule = valid && dag.options.schedule;
  // A job is checked as a DAG of one stage, which would name it twice.
  const asJob = (problem: Problem) => ({
    ...problem,
    path: problem.path.replace(`${dag.name}.${dag.name}`, () => `jobs.${dag.name}`),
  });
  return {
    name: String(dag.name),
    valid,
    stages: dag.stages.length,
    ...(schedule && {
      schedule: { ...calendarOf(dag), paused: schedule.paused ?? false, next: nextTicks(dag, now) },
    }),
    problems: project.jobs.includes(dag) ? problems.map(asJob) : problems,
  };
}

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

const problemLine = (problem: Problem): string =>
  `  ${paint(isError(problem) ? 'red' : 'yellow', problem.severity)} ${oneLine(formatProblem(problem))}`;

function linesOf({ name, valid, stages, schedule, problems }: ReturnType<typeof inspect>, isJob = false): string[] {
  const facts = [isJob ? 'job' : counted(stages, 'stage')];
  if (schedule) facts.push(`"${oneLine(schedule.cron)}" in ${schedule.timeZone}`);
  else if (valid && !isJob) facts.push('no schedule');
  if (schedule?.paused) facts.push('created paused');
  return [
    `${signOf(valid ? 'succeeded' : 'failed')} ${oneLine(name)}: ${facts.join(', ')}`,
    ...problems.map(problemLine),
    ...(schedule?.next ?? []).map(({ date, interval }) => `  ${date} runs at ${interval.end}, from ${interval.start}`),
  ];
}

export default (command: Command): void => {
  command
    .addOption(jsonOption())
    .addOption(configOption())
    .action(async ({ config, json }: CommonOptions) => {
      const project = await loadProject(config).catch((error: unknown) => {
        if (json && error instanceof SparkdagError) {
          const problems = [{ path: '', message: error.message, severity: 'error' }];
          printJson({ ok: false, problems, dags: [], jobs: [] });
        }
        throw error;
      });
      const now = Date.now();
      const [dags, jobs] = [
        project.dags.map((dag) => inspect(project, dag, now)),
        project.jobs.map((job) => inspect(project, job, now)),
      ];
      const problems = [...dags, ...jobs].flatMap((each) => each.problems);
      const errors = problems.filter(isError).length;
      if (errors > 0) process.exitCode = 1;
      if (json) {
        const brief = (all: typeof dags) => all.map(({ problems: _, ...rest }) => rest);
        return printJson({ ok: errors === 0, problems, dags: brief(dags), jobs: brief(jobs) });
      }
      const checked = [counted(dags.length, 'DAG'), ...(jobs.length > 0 ? [counted(jobs.length, 'job')] : [])];
      const total = `${checked.join(' and ')}: ${counted(errors, 'error')}, ${counted(problems.length - errors, 'warning')}.`;
      // What needs fixing goes last, where a long list leaves it on the screen.
      const byNeed = dags.toSorted((a, b) => Math.sign(a.problems.length) - Math.sign(b.problems.length));
      print([...byNeed.flatMap((dag) => linesOf(dag)), ...jobs.flatMap((job) => linesOf(job, true)), total].join('\n'));
    });
};
