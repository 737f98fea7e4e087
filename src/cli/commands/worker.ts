import type { Command } from 'commander';
import { startWorker } from '../../../worker/worker.ts';
import { loadProject } from '../../config/load.ts';
import { type CommonOptions, configOption } from '../options.ts';

export default (command: Command): void => {
  command
    .addOption(configOption())
    .option('--listen <host:port>', 'serve /metrics, /healthz and /readyz here')
    .action(async ({ config, listen }: CommonOptions & { listen?: string }) => {
      await (await startWorker(await loadProject(config), listen)).run();
      // A user's task may have left a timer or a socket open.
      process.exit();
    });
};
