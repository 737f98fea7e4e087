import type { Command } from 'commander';
import { keepMemorySmall } from '../../../worker/memory.ts';
import { type CommonOptions, configOption } from '../options.ts';

export default (command: Command): void => {
  command
    .addOption(configOption())
    .option('--listen <host:port>', 'serve /metrics, /healthz and /readyz here')
    .action(async ({ config, listen }: CommonOptions & { listen?: string }) => {
      keepMemorySmall();
      const [{ startWorker }, { loadProject }] = await Promise.all([
        import('../../../worker/worker.ts'),
        import('../../config/load.ts'),
      ]);
      await (await startWorker(await loadProject(config), listen)).run();
      // A user's task may have left a timer or a socket open.
      process.exit();
    });
};
