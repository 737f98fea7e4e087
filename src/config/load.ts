import { dirname, relative } from 'node:path';
import { createJiti } from 'jiti';
import * as zod from 'zod';
import * as sparkdag from '../index.ts';
import { messageOf, placeOf, SparkdagError } from '../problems.ts';
import type { Config } from './define.ts';
import { locateConfig } from './locate.ts';
import { Project } from './project.ts';

/** Loads a TypeScript config with no build step. Default: the nearest `sparkdag.config.ts`. */
export async function loadProject(file?: string): Promise<Project> {
  const path = locateConfig(file);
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
      `${file ?? path} has no default export. End it with \`export default defineConfig({ dags: [...] })\`.`,
    );
  }
  return new Project(loaded.default, dirname(path));
}
