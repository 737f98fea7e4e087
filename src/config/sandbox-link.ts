import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** How other commands find a project's running `sparkdag dev`. */
export interface SandboxLink {
  pid: number;
  temporalAddress: string;
  temporalUi: string;
  /** Holds the worker's least-privilege credentials. It stands in for every cluster that the config names. */
  kubeconfig: string;
  /** For the user's own kubectl, and for reclaiming a node. */
  adminKubeconfig: string;
}

export const sandboxLinkFile = (projectDir: string): string => join(projectDir, '.sparkdag', 'sandbox.json');

/**
 * The project's sandbox, if it is running. A Temporal named in the environment wins over it, except for the sandbox's
 * own worker, which is given the link's path in `SPARKDAG_SANDBOX`.
 */
export function findSandbox(projectDir: string): SandboxLink | undefined {
  const { SPARKDAG_SANDBOX, TEMPORAL_ADDRESS, TEMPORAL_PROFILE } = process.env;
  if (SPARKDAG_SANDBOX) return JSON.parse(readFileSync(SPARKDAG_SANDBOX, 'utf8')) as SandboxLink;
  if (TEMPORAL_ADDRESS || TEMPORAL_PROFILE) return undefined;
  try {
    const link = JSON.parse(readFileSync(sandboxLinkFile(projectDir), 'utf8')) as SandboxLink;
    process.kill(link.pid, 0);
    return link;
  } catch {
    return undefined;
  }
}
