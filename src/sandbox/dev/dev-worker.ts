import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { Worker as Thread } from 'node:worker_threads';
import { packageFile } from '../../config/package-files.ts';
import { messageOf } from '../../problems.ts';
import { prepareNamespace } from '../access.ts';
import { SPARK_VERSIONS, sparkHome } from '../programs.ts';
import type { Sandbox } from '../sandbox.ts';
import { spawnTied, stopProcess } from '../server.ts';
import type { ConfigFacts } from './inspect-thread.ts';
import { readableLogLine } from './log-line.ts';

const STOP_GRACE_MS = 20_000;

/** The project's `sparkdag worker`, as a child process that is replaced when the config changes. */
export class DevWorker {
  /** Of the last config that loaded. */
  facts: ConfigFacts | undefined;
  private child: ChildProcess | undefined;
  private reloading = Promise.resolve();
  private isQueued = false;
  private readonly stopping = new AbortController();

  constructor(
    private readonly configFile: string,
    private readonly sandbox: Sandbox,
    private readonly say: (line: string) => void,
  ) {}

  /** Resolves when the new worker is ready, or the reason why not has been said. Calls made meanwhile become one. */
  reload(): Promise<void> {
    if (this.isQueued) return this.reloading;
    this.isQueued = true;
    this.reloading = this.reloading.then(async () => {
      this.isQueued = false;
      await this.replace().catch((error: unknown) => {
        if (this.stopping.signal.aborted) return;
        const next = this.child ? 'The worker keeps the config that it has' : 'No worker is running';
        this.say(`${messageOf(error)}\n${next}. Fix this and save.`);
      });
    });
    return this.reloading;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([this.stopChild(), this.reloading]);
  }

  private async replace(): Promise<void> {
    const facts = await this.inspect();
    this.facts = facts;
    for (const namespace of facts.namespaces) {
      await prepareNamespace(this.sandbox.kube, namespace, facts.serviceAccounts);
    }
    // The node agent would install these too, but out of sight, while the first driver seemed to hang.
    for (const version of SPARK_VERSIONS) {
      if (facts.images.some((image) => image.includes(`spark:${version}`))) await sparkHome(version, this.say);
    }
    await this.stopChild();
    this.stopping.signal.throwIfAborted();
    await this.startChild();
  }

  /** In a thread, because Node never forgets a module that it has imported. */
  private async inspect(): Promise<ConfigFacts> {
    const thread = new Thread(packageFile('dist/src/sandbox/dev/inspect-thread.js'), { workerData: this.configFile });
    const exited = once(thread, 'exit').then(() => Promise.reject(new Error('The config ended its own process.')));
    const answered = once(thread, 'message', { signal: this.stopping.signal });
    const [facts] = await Promise.race([answered, exited]).finally(() => thread.terminate());
    return facts as ConfigFacts;
  }

  private startChild(): Promise<void> {
    const argv = [process.execPath, packageFile('dist/src/cli/main.js'), 'worker', '--config', this.configFile];
    const env = { ...process.env, SPARKDAG_SANDBOX: this.sandbox.linkFile };
    const child = spawnTied(argv, { env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child = child;
    return new Promise((resolve) => {
      for (const input of [child.stdout, child.stderr] as Readable[]) {
        createInterface({ input }).on('line', (line) => {
          this.say(readableLogLine(line));
          if (line.includes('worker ready')) resolve();
        });
      }
      child.on('close', (code, signal) => {
        resolve();
        if (this.child !== child) return;
        this.child = undefined;
        this.say(`The worker stopped (${signal ?? `exit code ${code}`}). Save a source file to start it again.`);
      });
    });
  }

  private async stopChild(): Promise<void> {
    const { child } = this;
    this.child = undefined;
    if (child) await stopProcess(child, 'SIGTERM', STOP_GRACE_MS);
  }
}
