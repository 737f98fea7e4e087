import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ensurePrograms, type ProgramName } from '../../src/sandbox/programs.ts';
import { type CliResult, type Env, isolatedEnv } from '../support/cli.ts';
import { REPO } from '../support/servers.ts';

/** Runs a program, and resolves with its output. It rejects unless the program exits 0. */
export function run([file, ...args]: string[], env: Env = {}, cwd = REPO): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(file!, args, { cwd, env: { ...isolatedEnv(), ...env }, maxBuffer: 2 ** 26 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

export async function tool(name: ProgramName, env: Env = {}) {
  const program = (await ensurePrograms([name]))[name];
  return (...args: string[]) => run([...program.argv, ...args], { ...program.env, ...env });
}

/** Puts programs in `dir` under their own names, and returns a PATH on which a shell script finds them. */
export async function pathWith(dir: string, names: ProgramName[]): Promise<string> {
  for (const [name, { argv, env }] of Object.entries(await ensurePrograms(names))) {
    const words = [...Object.entries(env).map((entry) => entry.join('=')), ...argv].map((word) => `'${word}'`);
    await writeFile(join(dir, name), `#!/bin/sh\nexec env ${words.join(' ')} "$@"\n`, { mode: 0o755 });
  }
  return `${dir}:${process.env.PATH}`;
}

export const expectSuccess = ({ code, stdout, stderr }: CliResult) => expect(code, stdout + stderr).toBe(0);
