import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { DURATION_PATTERN, type Duration, toMillis } from '../../duration.ts';
import { messageOf } from '../../problems.ts';
import { type Exit, type Image, KILLED, type Launch, type RunningContainer, TERMINATED } from './runtime.ts';
import { createExecutors, deleteExecutors } from './scripted-executors.ts';

export const isScripted = (image: string): boolean =>
  /(^|\/)scripted[^/]*$/.test(image) || image.startsWith('scripted');

interface Script {
  launch: Launch;
  /** Aborted when the container has ended. */
  signal: AbortSignal;
  message?: string;
  hasExecutors?: boolean;
}

/** A word that returns an exit ends the script. */
type Word = (value: string, script: Script) => unknown;

const OUT_OF_MEMORY: Exit = { exitCode: KILLED, reason: 'OOMKilled' };
const FILE_POLL_MS = 50;
const MEBIBYTES = {
  Ki: 2 ** -10,
  Mi: 1,
  Gi: 2 ** 10,
  Ti: 2 ** 20,
  k: 1e3 / 2 ** 20,
  M: 1e6 / 2 ** 20,
  G: 1e9 / 2 ** 20,
};

function memoryLimitMiB({ container }: Launch): number {
  const [, amount = 'Infinity', unit] = /^([\d.]+)(\w*)$/.exec(container.resources?.limits?.memory ?? '') ?? [];
  return Number(amount) * (MEBIBYTES[unit as keyof typeof MEBIBYTES] ?? 2 ** -20);
}

const awaitedFiles = new Map<string, Set<() => void>>();
// One timer looks for every awaited file, however many containers wait.
setInterval(() => {
  for (const [file, waiters] of awaitedFiles) {
    if (existsSync(file)) for (const wake of waiters) wake();
    if (waiters.size === 0) awaitedFiles.delete(file);
  }
}, FILE_POLL_MS).unref();

function fileExists(file: string, signal: AbortSignal): Promise<void> {
  const waiters = awaitedFiles.get(file) ?? new Set();
  awaitedFiles.set(file, waiters);
  return new Promise((resolve) => {
    const wake = () => {
      waiters.delete(wake);
      resolve();
    };
    waiters.add(wake);
    signal.addEventListener('abort', wake);
  });
}

const WORDS: Record<string, Word> = {
  'sleep='(duration, { signal }) {
    if (!DURATION_PATTERN.test(duration)) throw new Error(`sleep=${duration} needs a duration such as 2s.`);
    return sleep(toMillis(duration as Duration), undefined, { signal });
  },
  'log=': (text, { launch }) => launch.log.append(text),
  'log-env=': (name, { launch }) => launch.log.append(launch.env[name] ?? ''),
  'wait-for=': (file, { signal }) => existsSync(file) || fileExists(file, signal),
  'touch=': (file) => appendFileSync(file, ''),
  'result='(message, script) {
    script.message = message;
  },
  'exit=': (code) => ({ exitCode: Number(code) }),
  'exit-unless=': (file) => existsSync(file) || { exitCode: 1 },
  'fail-first='(value) {
    const [times, file] = splitAfter(value, ':');
    const count = (existsSync(file) ? Number(readFileSync(file, 'utf8')) : 0) + 1;
    writeFileSync(file, String(count));
    return count > Number.parseInt(times, 10) || { exitCode: 1 };
  },
  oom: () => OUT_OF_MEMORY,
  'oom-below=': (mebibytes, { launch }) => memoryLimitMiB(launch) < Number(mebibytes) && OUT_OF_MEMORY,
  'evict-disk'(_, { launch }) {
    launch.evictForDisk();
    return new Promise(() => {});
  },
  'executors='(count, script) {
    script.hasExecutors = true;
    return createExecutors(script.launch, Number(count), script.signal);
  },
};

function splitAfter(text: string, separator: string): [string, string] {
  const end = text.indexOf(separator) + 1 || text.length;
  return [text.slice(0, end), text.slice(end)];
}

async function play(words: [string, string][], script: Script): Promise<Exit> {
  // The container counts as started before its first word can stop it.
  await Promise.resolve();
  for (const [name, value] of words) {
    script.signal.throwIfAborted();
    const outcome = Object.hasOwn(WORDS, name) && (await WORDS[name]?.(value, script));
    if (outcome instanceof Object && 'exitCode' in outcome) return outcome as Exit;
  }
  return { exitCode: 0 };
}

function start(launch: Launch): RunningContainer {
  const words = launch.args.map((arg) => splitAfter(arg, '='));
  const setting = (name: string) => words.findLast((word) => word[0] === name)?.[1];
  const ended = new AbortController();
  const script: Script = { launch, signal: ended.signal };
  const { name: pod, uid, labels } = launch.pod.metadata;

  function record(event: 'start' | 'end', details?: object): void {
    const ledger = setting('ledger=');
    const line = { event, pod, uid, container: launch.container.name, labels, at: Date.now(), ...details };
    try {
      if (ledger) appendFileSync(ledger, `${JSON.stringify(line)}\n`);
    } catch (error) {
      launch.log.append(messageOf(error));
    }
  }

  let report: (exit: Exit) => void;
  const exited = new Promise<Exit>((resolve) => {
    report = resolve;
  });
  function end(exit: Exit, byItself: boolean): void {
    if (ended.signal.aborted) return;
    ended.abort();
    record('end', { exitCode: exit.exitCode, completed: byItself && exit.exitCode === 0 });
    // Like Spark, a driver cleans up on its way out unless it is killed.
    if (script.hasExecutors && exit.exitCode !== KILLED) deleteExecutors(launch);
    report({ ...exit, message: script.message });
  }

  record('start');
  play(words, script).then(
    (exit) => end(exit, true),
    (error: unknown) => {
      if (!ended.signal.aborted) launch.log.append(messageOf(error));
      end({ exitCode: 1 }, true);
    },
  );
  const onTerm = setting('on-term=') ?? TERMINATED;
  return {
    exited,
    terminate: () => onTerm === 'ignore' || end({ exitCode: Number(onTerm) }, false),
    kill: () => end({ exitCode: KILLED }, false),
  };
}

/** Runs no process: it plays those of the container's arguments that are script words. */
export const scriptedImage: Image = async (launch) => () => start(launch);
