import type { Project } from '../config/project.ts';
import { formatProblem, isError } from '../problems.ts';
import { type Finding, failure, ok, orElse, warning } from './finding.ts';

export function checkConfig(project: Project): Finding[] {
  const all = [...project.dags, ...project.jobs];
  const invalid = all.flatMap((dag) => {
    const problem = project.problemsOf(dag).find(isError);
    if (!problem) return [];
    const message = `"${dag.name}" is invalid, so it does not run and is left out below. ${formatProblem(problem)}`;
    return failure(message, 'Fix what `sparkdag check` lists.');
  });
  const channels = project.config.alerts?.length ?? 0;
  return [
    ...orElse(invalid, `Every DAG and job is valid (${all.length}).`),
    channels > 0
      ? ok(`Alerts have somewhere to go (${channels}). \`--smoke\` sends a test alert.`)
      : warning(
          'No one is told when a run fails.',
          "Add a channel to `alerts`, such as slack({ url: env('SLACK_URL') }).",
        ),
  ];
}
