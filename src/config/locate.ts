import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { SparkdagError } from '../problems.ts';

const CONFIG_NAME = 'sparkdag.config.ts';

/** The nearest config, in this folder or above it. */
export function findConfig(dir = process.cwd()): string | undefined {
  if (existsSync(join(dir, CONFIG_NAME))) return join(dir, CONFIG_NAME);
  return dirname(dir) === dir ? undefined : findConfig(dirname(dir));
}

/** The full path of a config that exists. Default: the nearest. */
export function locateConfig(file = findConfig()): string {
  if (!file)
    throw new SparkdagError(
      `No ${CONFIG_NAME} is in this folder or above it. Run \`sparkdag init\`, or pass --config FILE.`,
    );
  if (!existsSync(file)) throw new SparkdagError(`${file} does not exist. Check the path given to --config.`);
  return resolve(file);
}
