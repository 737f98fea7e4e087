import { expect, it } from 'vitest';
import { Project } from '../../../src/config/project.ts';
import { smokeJob } from '../../../src/doctor/smoke-job.ts';
import { defineDag } from '../../../src/index.ts';
import { resolveJob } from '../../../src/spark/job.ts';
import { hasNetworkPolicy } from '../../../src/spark/steps/network.ts';

const JAR = { main: 'local:///etl.jar', class: 'Etl' };
const PYTHON = { main: 'local:///etl.py' };

it.each([
  [{ image: 'spark:3.5.10', ...JAR }, false],
  [{ image: 'spark:3.5.10', ...PYTHON, networkPolicy: true }, true],
  [{ image: 'spark:4.3.0', ...JAR }, true],
  [{ image: 'spark:4.3.0', ...PYTHON, networkPolicy: false }, false],
])('the smoke job for %j has a NetworkPolicy only if that job does', (options, expected) => {
  const dag = defineDag({ name: 'etl' }, (stages) => void stages.spark('job', options));
  const { job } = smokeJob(new Project({ dags: [dag] }, '.'));
  expect(hasNetworkPolicy(resolveJob([job.options as never]))).toBe(expected);
});
