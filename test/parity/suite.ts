import { afterAll, beforeAll, it } from 'vitest';
import { createProject, type Project } from '../support/bed.ts';
import { CASES, FILES } from './cases.ts';
import { expectParity } from './compare.ts';
import { throughSparkdag, throughSparkSubmit } from './submitters.ts';

/** Declares a test for each pair of a Spark version and the name of a case. */
export function testParity(pairs: [version: string, name: string][]): void {
  let project: Project;
  beforeAll(async () => {
    project = await createProject('export default defineConfig({ ...base, dags: [] });', { files: FILES });
  });
  afterAll(() => project?.close());

  it.each(pairs)('makes the objects of spark-submit %s for %s', async (version, name) => {
    const job = CASES[name]!;
    const theirs = await throughSparkSubmit(project, version, job);
    expectParity(await throughSparkdag(project, version, job), theirs, version, job);
  });
}
