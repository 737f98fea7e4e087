import { expect, it } from 'vitest';
import { Project } from '../../../src/config/project.ts';
import { workloadsIn } from '../../../src/doctor/workloads.ts';
import { defineDag } from '../../../src/index.ts';

it('renders one pod for stages that differ only in their arguments, and keeps their names', () => {
  const dag = defineDag({ name: 'etl', defaults: { image: 'spark:3.5.5', main: 'local:///job.py' } }, (stages) => {
    stages.spark('eu', { args: ['eu'] });
    stages.spark('us', { args: (run) => [run.date] });
    stages.spark('large', { driver: { memory: '4g' } });
    stages.spark('once', { restart: 'never' });
  });
  const workloads = workloadsIn(new Project({ dags: [dag] }, '.'), { name: 'default', namespace: 'jobs' } as never);
  expect(workloads.map(({ name }) => name)).toEqual(['etl.eu', 'etl.us', 'etl.large', 'etl.once']);
  expect(workloads.map(({ pod }) => workloads.findIndex((first) => first.pod === pod))).toEqual([0, 0, 2, 3]);
});
