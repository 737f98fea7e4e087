import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort, { portNumbers } from 'get-port';
import { messageOf, SparkdagError } from '../problems.ts';
import type { Program } from './programs.ts';

export const LOOPBACK = '127.0.0.1';

const READY_TIMEOUT_MS = 240_000;
const READY_POLL_MS = 50;
const STOP_GRACE_MS = 3000;

/** A port below the ephemeral range, so that no outgoing connection takes it while its server restarts. */
export function freePort(): Promise<number> {
  const from = 20_000 + Math.floor(Math.random() * 12_000);
  return getPort({ host: LOOPBACK, port: portNumbers(from, from + 500) });
}

/** `--name=value` arguments. */
export const flags = (values: Record<string, string | number | boolean>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/**
 * Starts a process that the kernel kills when this one dies, even by SIGKILL. It has a process group of its own, so
 * that Ctrl-C reaches only us and the order of stopping is ours.
 */
export function spawnTied(argv: string[], options: SpawnOptions): ChildProcess {
  return spawn('setpriv', ['--pdeathsig', 'KILL', '--', ...argv], { ...options, detached: true });
}

const isRunning = (child: ChildProcess): boolean => child.exitCode === null && child.signalCode === null;

/** Resolves once the process has ended, by SIGKILL if it outlasts the grace period. */
export async function stopProcess(child: ChildProcess, signal: NodeJS.Signals, graceMs = STOP_GRACE_MS): Promise<void> {
  if (!isRunning(child)) return;
  const exited = once(child, 'exit');
  const timer = setTimeout(() => child.kill('SIGKILL'), graceMs);
  child.kill(signal);
  await exited;
  clearTimeout(timer);
}

export interface ServerSpec {
  name: string;
  program: Program;
  args: string[];
  /** Throws until the server is ready. It is given what the server has logged since it started. */
  probe?: (log: () => string) => unknown;
}

/** One long-running process of the sandbox, which logs to `<name>.log` in its folder. */
export class Server {
  private child: ChildProcess | undefined;
  private readonly logFile: string;

  constructor(
    private readonly spec: ServerSpec,
    private readonly dir: string,
    private readonly onCrash: (error: SparkdagError) => void,
  ) {
    this.logFile = join(dir, `${spec.name}.log`);
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  async start(): Promise<void> {
    const { program, args, probe } = this.spec;
    const log = openSync(this.logFile, 'w', 0o600);
    // The user's own settings must not steer a server towards anything outside the sandbox.
    const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|ETCD_|KUBE)|_proxy$/i.test(name));
    const env = { ...Object.fromEntries(inherited), ...program.env };
    const child = spawnTied([...program.argv, ...args], { cwd: this.dir, env, stdio: ['pipe', log, log] });
    closeSync(log);
    this.child = child;
    await once(child, 'spawn');
    for (const deadline = Date.now() + READY_TIMEOUT_MS; ; await sleep(READY_POLL_MS)) {
      if (!isRunning(child)) throw this.failure('stopped while starting');
      try {
        await probe?.(() => readFileSync(this.logFile, 'utf8'));
        break;
      } catch (error) {
        if (Date.now() > deadline) throw this.failure(`did not become ready (${messageOf(error)})`);
      }
    }
    child.once('exit', (code, signal) => {
      if (this.child === child) this.onCrash(this.failure(`stopped (${signal ?? `exit code ${code}`})`));
    });
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    const { child } = this;
    this.child = undefined;
    if (child) await stopProcess(child, signal);
  }

  private failure(what: string): SparkdagError {
    const lastLines = readFileSync(this.logFile, 'utf8').trim().split('\n').slice(-5).join('\n');
    return new SparkdagError(`The sandbox's ${this.spec.name} ${what}. See ${this.logFile}:\n${lastLines}`);
  }
}
