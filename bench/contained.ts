import { ensurePrograms } from '../src/sandbox/programs.ts';
import { note } from './contender.ts';

/** Runs a command in a PID namespace: all that it forks ends with it, and orphans stay in its tree to be counted. */
export async function contained(argv: string[], options: string[] = []): Promise<string[]> {
  const { bwrap } = await ensurePrograms(['bwrap'], note);
  const view = ['--dev-bind', '/', '/', '--unshare-pid', '--proc', '/proc', '--die-with-parent'];
  return [...bwrap.argv, ...view, ...options, ...argv];
}
