import type { Program } from './programs.ts';
import { flags, freePort, LOOPBACK, type ServerSpec } from './server.ts';

/** The defaults protect a shared database from many tenants. Here they would only add waits between stages. */
const DYNAMIC_CONFIG = {
  'history.transferProcessorMaxPollRPS': 500,
  'history.timerProcessorMaxPollRPS': 500,
  'history.visibilityProcessorMaxPollRPS': 100,
  'history.timerProcessorMaxTimeShift': '100ms',
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  'frontend.namespaceRPS.visibility': 1000,
  'worker.schedulerNamespaceStartWorkflowRPS': 100,
};

/** Survives a crash of the server. A power cut may lose the last commits, but not the database. */
const SQLITE_PRAGMAS = ['journal_mode=WAL', 'synchronous=NORMAL'];

export async function temporalServer(program: Program): Promise<{ spec: ServerSpec; address: string; ui: string }> {
  const [port, uiPort] = [await freePort(), await freePort()];
  const address = `${LOOPBACK}:${port}`;
  const args = [
    'server',
    'start-dev',
    ...flags({ ip: LOOPBACK, port, 'ui-port': uiPort, 'db-filename': '../temporal.db', 'disable-config-file': true }),
    ...SQLITE_PRAGMAS.map((pragma) => `--sqlite-pragma=${pragma}`),
    ...Object.entries(DYNAMIC_CONFIG).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
  ];

  async function probe(log: () => string): Promise<void> {
    if (!log().includes(`:${uiPort}`)) throw new Error('it has not printed its address');
    // Loaded here, so that the servers do not wait for it to start.
    const [{ Connection }, { msToTs }] = await Promise.all([
      import('@temporalio/client'),
      import('@temporalio/common'),
    ]);
    const connection = await Connection.connect({ address });
    await connection.workflowService
      .updateNamespace({ namespace: 'default', config: { workflowExecutionRetentionTtl: msToTs('30 days') } })
      .finally(() => connection.close());
  }

  return {
    spec: { name: 'temporal', program, args, probe },
    address,
    ui: `http://${LOOPBACK}:${uiPort}`,
  };
}
