import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { corePath } from '../../src/kubernetes/api.ts';
import type { Project } from './bed.ts';
import { resetWorkflow } from './history.ts';
import { readLedger } from './ledger.ts';
import { until } from './until.ts';

/** Config text: `script('sleep=1s')` is a job that runs those words and writes the ledger; `file('x')` is a file of the run. */
export const SCRIPT_PRELUDE = `
const file = (run, name) => import.meta.dirname + '/' + run.date + '.' + run.dag + '.' + name;
const script = (...words) => ({
  args: (run) => ['ledger=' + file(run, 'ledger'), ...words.map((word) => word.replace(/@(\\w+)/, (_, name) => file(run, name)))],
});
`;

/** Starts a DAG as the Temporal UI does, with a random id, and gives a test what it needs to follow the run. */
export async function startDag(project: Project, dag: string, input: any = { date: '2026-01-01' }) {
  const id = randomUUID();
  await project.temporal.workflow.start(dag, { workflowId: id, taskQueue: project.name, args: input ? [input] : [] });
  const handle = project.temporal.workflow.getHandle(id);
  const file = (name: string) => join(project.dir, `${input?.date}.${dag}.${name}`);
  const stage = async (name: string) =>
    (await handle.query<any>('status'))?.state.stages.find((one) => one.name === name);
  const ledger = () => readLedger(file('ledger'));
  const pods = async () =>
    (await project.pods()).filter((pod) => pod.metadata?.annotations?.['sparkdag.io/workflow-id'] === id);

  return {
    id,
    handle,
    stage,
    ledger,
    pods,
    /** Creates the file that `@name` stands for in a script. */
    touch: (name: string) => writeFileSync(file(name), ''),
    /** The stage of each container that really started, in order. */
    started: () =>
      ledger()
        .filter(({ event }) => event === 'start')
        .map(({ labels }) => labels['sparkdag.io/stage'])
        .filter(Boolean),

    /** The stage's pod, once the API server has it as running. */
    async runningPod(name: string, not?: string) {
      const find = async () =>
        (await pods()).find(
          ({ metadata, status }) =>
            metadata?.labels?.['sparkdag.io/stage'] === name && status?.phase === 'Running' && metadata.uid !== not,
        );
      const pod = await until(find, 180_000);
      if (!pod) throw new Error(`No pod of ${name} came to run: ${JSON.stringify(await stage(name))}`);
      return { ...pod, uid: pod.metadata!.uid!, path: corePath(project.namespace, 'pods', pod.metadata!.name) };
    },

    /** Waits for the run to close, however it does. */
    async end() {
      const { result, failure } = await handle.result().then(
        (result) => ({ result, failure: undefined }),
        (error) => ({ result: error.cause?.details?.[0], failure: error.cause }),
      );
      const stages = Object.fromEntries((result?.state.stages ?? []).map((one) => [one.name, one]));
      const statuses = Object.fromEntries(Object.entries<any>(stages).map(([name, { status }]) => [name, status]));
      const causes = (name: string) => stages[name].attempts.map(({ verdict }) => verdict.cause);
      return {
        status: (await handle.describe()).status.name,
        message: failure?.message,
        result,
        stages,
        statuses,
        causes,
      };
    },

    reset: (choose?: Parameters<typeof resetWorkflow>[2]) => resetWorkflow(project.temporal, id, choose),
  };
}
