import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { outputOf } from '../../../src/sandbox/install.ts';
import { ensurePrograms, type Program } from '../../../src/sandbox/programs.ts';
import type { Sandbox } from '../../../src/sandbox/sandbox.ts';
import { freePort, LOOPBACK, Server, type ServerSpec } from '../../../src/sandbox/server.ts';
import { contained } from '../../contained.ts';
import { note, SPARK } from '../../contender.ts';
import { installAirflow, installPostgres } from './install.ts';

/** Postgres refuses to run as root, so it is shown another user id. */
const NOT_ROOT = ['--unshare-user', '--uid', '1000'];

const secret = () => randomBytes(32).toString('hex');

async function environment({ kube, link }: Sandbox, home: string, bin: string, port: number) {
  const spark = (await ensurePrograms([SPARK], note))[SPARK];
  const url = `http://${LOOPBACK}:${port}`;
  return {
    ...spark.env,
    PATH: [dirname(spark.argv[0]), bin, process.env.PATH].join(delimiter),
    PYTHONPATH: join(home, 'lib'),
    KUBECONFIG: link.adminKubeconfig,
    DO_NOT_TRACK: '1',
    SCARF_ANALYTICS: 'false',
    AIRFLOW_HOME: home,
    AIRFLOW__CORE__EXECUTOR: 'LocalExecutor',
    AIRFLOW__CORE__LOAD_EXAMPLES: 'False',
    AIRFLOW__CORE__HOSTNAME_CALLABLE: 'socket.gethostname',
    AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT: '300',
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: `${url}/execution/`,
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: join(home, 'passwords.json'),
    AIRFLOW__API__HOST: LOOPBACK,
    AIRFLOW__API__PORT: String(port),
    AIRFLOW__API__BASE_URL: url,
    AIRFLOW__API_AUTH__JWT_SECRET: secret(),
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: `postgresql+psycopg://airflow@/postgres?host=${home}`,
    AIRFLOW_CONN_KUBERNETES_DEFAULT: JSON.stringify({ conn_type: 'kubernetes' }),
    AIRFLOW_CONN_SPARK_DEFAULT: JSON.stringify({
      conn_type: 'spark',
      host: `k8s://${kube.server}`,
      extra: { 'deploy-mode': 'cluster' },
    }),
  };
}

/**
 * Starts Postgres and Airflow on the DAG files in `home`. The DAGs are parsed once and no DAG processor runs, which
 * spares Airflow its CPU. Nor do the log servers run: they cannot be kept to loopback.
 */
export async function startAirflow(sandbox: Sandbox, home: string, settings: Program['env'], hasTriggerer: boolean) {
  const [bin, postgres, port] = await Promise.all([installAirflow(), installPostgres(), freePort()]);
  const env = { ...(await environment(sandbox, home, bin, port)), ...settings };
  const password = secret();
  await writeFile(env.AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE, JSON.stringify({ admin: password }));
  const airflow = join(bin, 'airflow');
  const servers: Server[] = [];
  const stop = async () => void (await Promise.all(servers.map((server) => server.stop('SIGKILL'))));
  let token = '';

  function start(name: string, argv: string[], probe: ServerSpec['probe']): Promise<void> {
    const program = { argv: argv as Program['argv'], env };
    const server = new Server({ name, program, args: [], probe }, home, (error) => note(error.message));
    servers.push(server);
    return server.start();
  }

  const saying = (words: RegExp) => (log: () => string) => {
    if (!words.test(log())) throw new Error(`it has not said ${words}`);
  };

  async function api(path: string, body?: object): Promise<any> {
    const response = await fetch(env.AIRFLOW__API__BASE_URL + path, {
      method: body ? 'POST' : 'GET',
      headers: { 'content-type': 'application/json', connection: 'close', authorization: `Bearer ${token}` },
      body: body && JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`Airflow answered ${response.status} to ${path}: ${await response.text()}`);
    return response.json();
  }

  try {
    const data = join(home, 'postgres');
    await outputOf(await contained([join(postgres, 'initdb'), '-N', '-EUTF8', '-Uairflow', '-D', data], NOT_ROOT));
    // A socket in a private folder and no port. Commits are as durable as those of the sandbox's Temporal.
    const options = ['-D', data, '-k', home, '--listen_addresses=', '--synchronous_commit=off'];
    const database = await contained([join(postgres, 'postgres'), ...options], NOT_ROOT);
    await start('postgres', database, saying(/ready to accept/));
    for (const command of ['db migrate', 'dags reserialize']) {
      await promisify(execFile)(airflow, command.split(' '), { env, maxBuffer: 2 ** 26 });
    }
    const component = async (name: string, args: string[], ready: RegExp) =>
      start(name, await contained([airflow, name, ...args]), saying(ready));
    await Promise.all([
      component('api-server', [], /Uvicorn running/),
      component('scheduler', ['--skip-serve-logs'], /Adopting or resetting/),
      hasTriggerer && component('triggerer', ['--skip-serve-logs'], /Starting the triggerer/),
    ]);
    token = (await api('/auth/token', { username: 'admin', password })).access_token;
  } catch (error) {
    await stop();
    throw error;
  }
  return { api, stop, pids: () => servers.map(({ pid }) => pid!) };
}
