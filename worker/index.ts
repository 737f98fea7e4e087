import type { Config } from '../src/config/define.ts';
import { Project } from '../src/config/project.ts';
import { createLogger, startEngine } from './engine.ts';
import { type SparkdagWorker, startWorker } from './worker.ts';

export type { SparkdagWorker };

/** The project that a worker serves. */
export interface ProjectOptions {
  /** The result of `defineConfig`. */
  config: Config;
  /** What paths in the config are relative to. Default: the working folder. */
  dir?: string;
}

/** What `sparkdag worker` runs. `listen` is a `host:port` for /metrics, /healthz and /readyz; default none. */
export const createWorker = ({
  config,
  dir = process.cwd(),
  listen,
}: ProjectOptions & { listen?: string }): Promise<SparkdagWorker> => startWorker(new Project(config, dir), listen);

/**
 * For a team's own Temporal worker, whose workflows call `runSparkJob`. Spread `workerOptions` into `Worker.create`, and
 * call `close` once that worker has stopped. The task queue is the config's `name`. The reaper runs until then.
 */
export async function sparkdagPlugin({ config, dir = process.cwd() }: ProjectOptions) {
  const { workerOptions, close } = await startEngine(new Project(config, dir), createLogger());
  return { workerOptions, close };
}
