import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parse } from 'dot-properties';
import { expect } from 'vitest';
import { loadProject } from '../../../src/config/load.ts';
import { problemsInSampleRun } from '../../../src/config/sample-run.ts';
import { calendarOf, identify, parseParams } from '../../../src/dag/identity.ts';
import { sparkLevels } from '../../../src/dag/levels.ts';
import { renderStage, runContext } from '../../../src/dag/render.ts';
import { tickOn } from '../../../src/dag/ticks.ts';
import { importFile } from '../../../src/import/index.ts';
import { mergeLevels } from '../../../src/merge.ts';
import { isError, SparkdagError } from '../../../src/problems.ts';

export const fixture = (name: string) => readFileSync(join(import.meta.dirname, 'fixtures', name), 'utf8');

/** A machine that has these files alone. */
export const machineWith = (files: Record<string, string> = {}) => ({
  readText(path: string) {
    if (files[path] === undefined) throw new SparkdagError(`Cannot read ${path} (ENOENT).`);
    return files[path];
  },
  listFiles: (folder: string) =>
    Object.keys(files).flatMap((path) => (path.startsWith(`${folder}/`) ? [path.slice(folder.length + 1)] : [])),
  findFile: (path: string) => (files[path] === undefined ? undefined : { path, bytes: files[path].length }),
});

/** Imports a file, loads the module as the CLI would, and requires that `check` finds errors at `faults` alone. */
export async function imported(
  text: string,
  name = 'job.sh',
  files: Record<string, string> = {},
  faults: string[] = [],
) {
  const code = importFile(text, name, machineWith(files));
  const dir = mkdtempSync(join(tmpdir(), 'sparkdag-import-'));
  try {
    for (const [path, content] of Object.entries({ ...files, 'config.ts': code })) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), content);
    }
    const project = await loadProject(join(dir, 'config.ts'));
    const errors = project.dags
      .flatMap((dag) =>
        project.isValid(dag) ? problemsInSampleRun(project, dag, Date.now()) : project.problemsOf(dag),
      )
      .filter(isError);
    expect(
      errors.map(({ path }) => path),
      JSON.stringify(errors),
    ).toEqual(faults);
    const dag = project.dags[0]!;
    const runWith = (params: object) =>
      identify('test', dag, tickOn(calendarOf(dag), '2027-03-01'), parseParams(dag, params));
    return {
      code,
      comments: code.replace(/^(?!\s*\/\/).*$|\/\//gm, '').replace(/\s+/g, ' '),
      dag,
      dags: project.dags,
      /** A stage's options in the run of 1 March 2027. */
      job: (params = {}, index = 0): any =>
        mergeLevels(sparkLevels({}, dag, dag.stages[index]!, runContext(runWith(params)))),
      rendered(params = {}) {
        const attempt = { id: 'a', installation: 'i', workflowId: 'w', namespace: 'n', readFile: project.readFile };
        const { pod, companions } = renderStage({}, dag, dag.stages[0]!, runWith(params), attempt) as any;
        const properties = parse(
          companions.find((one: any) => one.data?.['spark.properties']).data['spark.properties'],
        );
        return { pod, main: pod.spec.containers.at(-1), properties };
      },
    };
  } finally {
    rmSync(dir, { recursive: true });
  }
}
