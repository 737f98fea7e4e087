import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { KubeConfig } from '@kubernetes/client-node';

type Credentials = () => Promise<Pick<RequestOptions, 'headers' | 'cert' | 'key'>>;

interface ExecPlugin {
  apiVersion: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
}

interface ExecStatus {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

const PLUGIN_TIMEOUT_MS = 30_000;
const RENEW_BEFORE_MS = 60_000;

const bearer = (token: string) => ({ headers: { Authorization: `Bearer ${token.trim()}` } });

/**
 * The current user's exec plugin or `tokenFile`, taken out of `config`. The client library ignores `tokenFile`, and
 * waits for a plugin without end.
 */
export async function rotatingCredentials(config: KubeConfig, kubeconfig?: string): Promise<Credentials | undefined> {
  const user = config.getCurrentUser();
  if (!user || user.token || user.authProvider) return undefined;
  const { dir, tokenFile } = await definitionOf(user.name, kubeconfig);
  if (tokenFile) return async () => bearer(await readFile(resolve(dir, tokenFile), 'utf8'));
  if (!user.exec) return undefined;
  config.users = config.users.map((each) => (each === user ? { ...user, exec: undefined } : each));
  return fromPlugin(user.exec as ExecPlugin, dir);
}

/** Relative paths start from the folder of the file that defines the user. */
async function definitionOf(name: string, kubeconfig?: string): Promise<{ dir: string; tokenFile?: string }> {
  const { parse } = await import('yaml');
  const named = kubeconfig ? [kubeconfig] : (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  for (const file of named.length > 0 ? named : [join(homedir(), '.kube', 'config')]) {
    const { users } = parse(await readFile(file, 'utf8').catch(() => ''), { logLevel: 'silent' }) ?? {};
    const found = (users as { name: string; user?: { tokenFile?: string } }[])?.find((each) => each.name === name);
    if (found) return { dir: dirname(file), tokenFile: found.user?.tokenFile };
  }
  return { dir: '.' };
}

/** A credential with no expiry is kept until the server refuses it. */
function fromPlugin(plugin: ExecPlugin, dir: string): Credentials {
  let status: ExecStatus | undefined;
  return async () => {
    if (!status || Date.parse(status.expirationTimestamp ?? '') - Date.now() < RENEW_BEFORE_MS)
      status = await runPlugin(plugin, dir);
    const { token, clientCertificateData: cert, clientKeyData: key } = status;
    return { ...(token && bearer(token)), ...(cert && { cert, key }) };
  };
}

async function runPlugin({ apiVersion, command, args, env }: ExecPlugin, dir: string): Promise<ExecStatus> {
  const variables = {
    ...process.env,
    ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec: { interactive: false } }),
  };
  const failure = (what: string) => new Error(`the plugin ${command} ${what}. Run it by hand to see why.`);
  const running = promisify(execFile)(/[/\\]/.test(command) ? resolve(dir, command) : command, args ?? [], {
    env: variables,
    timeout: PLUGIN_TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  running.child.stdin?.end();
  // Node's own message repeats the arguments, and the JSON parser's the output. Either may hold a secret.
  const { stdout } = await running.catch(({ killed, code, stderr = '' }) => {
    if (killed) throw failure(`gave no answer in ${PLUGIN_TIMEOUT_MS / 1000}s`);
    if (code === 'ENOENT') throw new Error(`the plugin ${command} is not installed. Put it on the PATH.`);
    throw failure(`failed (${stderr.trim().split('\n').at(-1).slice(0, 200) || code})`);
  });
  try {
    const { status } = JSON.parse(stdout) as { status: ExecStatus };
    if (status.token || status.clientCertificateData) return status;
  } catch {}
  throw failure('printed no ExecCredential');
}
