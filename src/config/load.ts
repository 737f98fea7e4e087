import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { createJiti } from 'jiti';
import * as zod from 'zod';
import * as sparkdag from '../index.ts';
import { messageOf, placeOf, SparkdagError } from '../problems.ts';
import type { Config } from './define.ts';
import { Project } from './project.ts';

const CONFIG_NAME = 'sparkdag.config.ts';

/** The nearest config, in this folder or above it. */
export function findConfig(dir = process.cwd()): string | undefined {
  if (existsSync(join(dir, CONFIG_NAME))) return join(dir, CONFIG_NAME);
  return dirname(dir) === dir ? undefined : findConfig(dirname(dir));
}

/** Loads a TypeScript config with no build step. Default: the nearest `sparkdag.config.ts`. */
export async function loadProject(file: string | undefined = findConfig()): Promise<Project> {
  if (!file)
    throw new SparkdagError(
      `No ${CONFIG_NAME} is in this folder or above it. Run \`sparkdag init\`, or pass --config FILE.`,
    );
  const path = resolve(file);
  if (!existsSync(path)) throw new SparkdagError(`${file} does not exist. Check the path given to --config.`);
  // The config gets this copy of sparkdag and zod, so it loads from any folder, and loads neither twice.
  const jiti = createJiti(import.meta.url, {
    virtualModules: { sparkdag, zod },
    moduleCache: true,
    interopDefault: false,
  });
  const loaded = await jiti.import<{ default?: Config }>(path).catch((error: unknown) => {
    const [message = ''] = messageOf(error).split('\nRequire stack:');
    // A syntax error has its place at the end of its message, and not in its stack.
    const [, syntax, source] = /^ParseError: (.*?)\s*\n\s*(.+:\d+):\d+$/s.exec(message) ?? [];
    const place = source ? relative('.', source) : relative('.', placeOf(error) ?? path);
    throw new SparkdagError(`Cannot load ${place}: ${(syntax ?? message).replace(/\s*\n\s*/g, ' ')}`);
  });
  if (typeof loaded.default !== 'object' || !loaded.default) {
    throw new SparkdagError(
      `${file} has no default export. End it with \`export default defineConfig({ dags: [...] })\`.`,
    );
  }
  return new Project(loaded.default, dirname(path));
}
