import { once } from 'node:events';
// The worker would load this only when it connects.
import '../../kubernetes/kubeconfig.ts';
import { startWorker } from '../../../worker/worker.ts';
import { loadProject } from '../../config/load.ts';
import { messageOf } from '../../problems.ts';
import { type ConfigFacts, factsOf } from './config-facts.ts';

/** This process says how its config loaded, and connects only when it gets a message back. */
export type Loaded = { facts: ConfigFacts } | { error: string };

const tell = (loaded: Loaded) => new Promise((sent) => process.send?.(loaded, sent));

const project = await loadProject(process.argv[2]).catch(async (error: unknown) => {
  await tell({ error: messageOf(error) });
  process.exit(1);
});
await Promise.all([once(process, 'message'), tell({ facts: factsOf(project) })]);
try {
  await (await startWorker(project, undefined)).run();
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
// A user's task may have left a timer or a socket open.
process.exit();
