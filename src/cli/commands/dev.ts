import { dirname } from 'node:path';
import type { Command } from 'commander';
import { locateConfig } from '../../config/locate.ts';
import { findSandbox } from '../../config/sandbox-link.ts';
import { KubeApi } from '../../kubernetes/api.ts';
import { SparkdagError } from '../../problems.ts';
import { type Dev, startDev } from '../../sandbox/dev/dev.ts';
import { onPath } from '../../sandbox/install.ts';
import { reclaimNode } from '../../sandbox/nodes.ts';
import { ensurePrograms } from '../../sandbox/programs.ts';
import { shellWord } from '../../shell-word.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from '../options.ts';

export default (command: Command): void => {
  command.addOption(configOption()).action(run);
  command
    .command('reclaim')
    .description('take a spot node away, as a cloud does, and add another')
    .argument('[node]', 'default: a spot node that runs a driver')
    .addOption(configOption())
    .addOption(jsonOption())
    .action((node: string | undefined, _options, self: Command) => reclaim(node, self.optsWithGlobals()));
};

async function run({ config }: CommonOptions): Promise<void> {
  const configFile = locateConfig(config);
  const kubectl = await kubectlCommand();
  const dev = await startDev(configFile, print);
  // A second signal finds no listener and ends this process, and with it every child.
  const interrupted = new Promise<void>((done) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => done());
  });
  let isStopping = false;
  void dev.ready.then(() => isStopping || print(welcome(dev, kubectl)));
  const crash = await Promise.race([interrupted, dev.sandbox.crashed]);
  isStopping = true;
  print('Stopping. Runs are kept for the next start.');
  await dev.stop();
  if (crash) throw crash;
}

async function kubectlCommand(): Promise<string[]> {
  return onPath('kubectl') ? ['kubectl'] : (await ensurePrograms(['kubectl'], print)).kubectl.argv;
}

function welcome({ sandbox: { link }, worker }: Dev, kubectl: string[]): string {
  const dag = worker.facts?.dags[0] ?? '<dag>';
  return `
The sandbox is up. Saving a file reloads the DAGs, and Ctrl-C stops it.

  Temporal UI          ${link.temporalUi}
  Run a DAG            npx sparkdag run ${dag} --wait
  Reclaim a spot node  npx sparkdag dev reclaim
  Look at the pods     ${[...kubectl, '--kubeconfig', link.adminKubeconfig].map(shellWord).join(' ')} get pods -A -o wide
`;
}

async function reclaim(name: string | undefined, { config, json }: CommonOptions): Promise<void> {
  const link = findSandbox(dirname(locateConfig(config)));
  if (!link) throw new SparkdagError('No sandbox is running in this project. Start one with `sparkdag dev`.');
  const kube = await KubeApi.connect({ kubeconfig: link.adminKubeconfig });
  const reclaimed = await reclaimNode(kube, name).finally(() => kube.close());
  if (json) return printJson(reclaimed);
  const { node, pods, replacement } = reclaimed;
  print(`Reclaimed ${node}, which ran ${pods.join(', ') || 'no pods'}. ${replacement} joins in its place.`);
}
