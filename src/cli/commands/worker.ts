import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { startWorker } from '../../../worker/worker.ts';
import { loadProject } from '../../config/load.ts';
import { type CommonOptions, configOption } from '../options.ts';

/** V8 lets each heap grow to several times what is live. A worker mostly waits, so it trades a little CPU for that memory. */
const SMALL_HEAPS = '--heap-growing-percent=30 --semi-space-growth-factor=1';

export default (command: Command): void => {
  command
    .addOption(configOption())
    .option('--listen <host:port>', 'serve /metrics, /healthz and /readyz here')
    .action(async ({ config, listen }: CommonOptions & { listen?: string }) => {
      setFlagsFromString(SMALL_HEAPS);
      await (await startWorker(await loadProject(config), listen)).run();
      // A user's task may have left a timer or a socket open.
      process.exit();
    });
};
