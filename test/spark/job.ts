import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { corePath } from '../../src/kubernetes/api.ts';
import { createProject, REPO } from '../support/bed.ts';

/** Jars from Maven Central are kept between runs, in a folder that the test bed's pods can see. */
export const PACKAGE_CACHE = { 'spark.jars.ivy': join(REPO, 'node_modules/.cache/ivy') };

export const fixture = (name: string) => join(import.meta.dirname, 'fixtures', name);

/**
 * A project for one real Spark job that gets a single attempt. The job's first argument is a folder through which it
 * and the test exchange files.
 */
export async function createJob() {
  const project = await createProject('');
  onTestFinished(() => project.close());
  const inFolder = (name: string) => join(project.dir, name);
  let hasEnded = false;
  let running: Promise<void>;

  async function run(options: any) {
    const stage = {
      restart: 'never',
      serviceAccount: 'spark',
      ...options,
      args: [project.dir, ...(options.args ?? [])],
    };
    await project.writeConfig(`
      const job = defineDag({ name: 'job' }, (dag) => void dag.spark('main', ${JSON.stringify(stage)}));
      export default defineConfig({ ...base, dags: [job] });`);
    await project.startWorker();
    const { code, stdout, stderr } = await project.cli(['run', 'job', '--wait']);
    hasEnded = true;
    expect(code, stdout + stderr).toBe(0);
  }

  return {
    project,
    /** Resolves when the run has succeeded. */
    start(options: object) {
      running = run(options);
      running.catch(() => {
        hasEnded = true;
      });
      return running;
    },
    /** Waits for a file from the job, and fails as soon as the job does. */
    async wrote(name: string) {
      await expect.poll(() => hasEnded || existsSync(inFolder(name))).toBe(true);
      if (hasEnded) await running;
      expect(existsSync(inFolder(name)), `the job wrote ${name}`).toBe(true);
    },
    read: (name: string) => readFileSync(inFolder(name), 'utf8'),
    signal: (name: string) => writeFileSync(inFolder(name), ''),
    /** Copies a fixture beside the config, from where it ships with the job. */
    ship(name: string) {
      writeFileSync(inFolder(name), readFileSync(fixture(name)));
      return name;
    },
    createSecret: (name: string, stringData: Record<string, string>) =>
      project.kube.create<any>(corePath(project.namespace, 'secrets'), { metadata: { name }, stringData }),
    executors: async () =>
      (await project.pods()).filter(({ metadata }) => metadata?.labels?.['spark-role'] === 'executor'),
  };
}
