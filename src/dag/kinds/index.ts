// Each export is a method of DagBuilder, under its name here.
export { approval } from './approval.ts';
export { container } from './container.ts';
export { spark } from './spark.ts';
export { task } from './task.ts';
export { waitFor } from './wait-for.ts';
export { waitForDag } from './wait-for-dag.ts';
export { waitForPreviousRun } from './wait-for-previous-run.ts';
