import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { V1PolicyRule } from '@kubernetes/client-node';

/** A file of the installed package, whether this code runs from its sources or from `dist`. */
export const packageFile = (path: string): string =>
  join(dirname(createRequire(import.meta.url).resolve('sparkdag/package.json')), path);

/** The RBAC rules that the chart and the sandbox grant, and that `sparkdag doctor` checks. */
export async function readPermissions(): Promise<Record<'worker' | 'workerCluster' | 'driver', V1PolicyRule[]>> {
  const { parse } = await import('yaml');
  return parse(await readFile(packageFile('deploy/helm/sparkdag/permissions.yaml'), 'utf8'));
}
