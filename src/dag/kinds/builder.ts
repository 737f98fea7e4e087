/** Adds stages to a DAG: `spark`, `container`, `task`, `waitFor`, `waitForDag`, `waitForPreviousRun` and `approval`. */
// biome-ignore lint/suspicious/noEmptyInterface lint/correctness/noUnusedVariables: each kind's file declares its method
export interface DagBuilder<Params> {}
