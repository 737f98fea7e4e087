import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { packageFile } from '../../src/config/package-files.ts';
import { spawnTied, stopProcess } from '../../src/sandbox/server.ts';

const CLI = packageFile('dist/src/cli/main.js');

/** A value of `undefined` unsets the variable. */
export type Env = Record<string, string | undefined>;

export interface CliResult {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunningCli {
  pid: number;
  /** Both streams, so far. */
  output(): string;
  /** SIGTERM. Resolves with the exit code. */
  stop(): Promise<number | null>;
  /** SIGKILL. */
  kill(): Promise<void>;
}

/** This process's environment, without anything that points at the developer's own Temporal or cluster. */
export const isolatedEnv = (): Env => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|KUBE|FORCE_COLOR)/.test(name))),
  SPARKDAG_SANDBOX: undefined,
  KUBECONFIG: '/dev/null',
});

export async function runCli(args: string[], cwd: string, env: Env, input?: string | Buffer): Promise<CliResult> {
  const child = spawnTied([process.execPath, CLI, ...args], { cwd, env });
  child.stdin!.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'close')]);
  // Vitest shows this only when the test fails, and an assertion on the code alone would not say why.
  if (code !== 0) console.error(`sparkdag ${args.join(' ')} exited with ${code}:\n${(stdout + stderr).slice(-5000)}`);
  return { code, stdout, stderr };
}

/** Starts a command that keeps running, and resolves once it has printed `readyText`. */
export function startCli(args: string[], cwd: string, env: Env, readyText: string): Promise<RunningCli> {
  const child = spawnTied([process.execPath, CLI, ...args], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  let isReady = false;
  const running: RunningCli = {
    pid: child.pid!,
    output: () => output,
    async stop() {
      await stopProcess(child, 'SIGTERM', 60_000);
      return child.exitCode;
    },
    kill: () => stopProcess(child, 'SIGKILL'),
  };
  return new Promise((resolve, reject) => {
    for (const stream of [child.stdout!, child.stderr!]) {
      stream.setEncoding('utf8').on('data', (chunk) => {
        output += chunk;
        isReady ||= output.includes(readyText);
        if (isReady) resolve(running);
      });
    }
    child.on('error', reject);
    child.on('close', (code, signal) => {
      const error = new Error(`sparkdag ${args.join(' ')} exited with ${code ?? signal}:
${output.slice(-5000)}`);
      // A test that waits on a crashed worker would otherwise time out with no word of why.
      if (isReady && !child.killed && code !== 0) console.error(error.message);
      reject(error);
    });
  });
}
