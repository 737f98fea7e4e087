import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { type CommonOptions, configOption } from '../options.ts';

/** V8 lets each heap grow to several times what is live. A worker mostly waits, so it trades a little CPU for that memory. */
const SMALL_HEAPS = ['--optimize-for-size', '--heap-growing-percent=20', '--semi-space-growth-factor=1'];

export default (command: Command): void => {
  command
    .addOption(configOption())
    .option('--listen <host:port>', 'serve /metrics, /healthz and /readyz here')
    .action(async ({ config, listen }: CommonOptions & { listen?: string }) => {
      // Before the rest is loaded, since a heap that has grown is slow to shrink.
      for (const flag of SMALL_HEAPS) setFlagsFromString(flag);
      const [{ startWorker }, { loadProject }] = await Promise.all([
        import('../../../worker/worker.ts'),
        import('../../config/load.ts'),
      ]);
      await (await startWorker(await loadProject(config), listen)).run();
      // A user's task may have left a timer or a socket open.
      process.exit();
    });
};
