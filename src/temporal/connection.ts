import { Client, Connection, isGrpcServiceError } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { SandboxLink } from '../config/sandbox-link.ts';
import { shortHash } from '../names.ts';
import { messageOf, SparkdagError } from '../problems.ts';
import { dataConverter } from './data-converter.ts';
import { retries } from './retries.ts';

const GRPC_NOT_FOUND = 5;

/** The sandbox's Temporal, or else the one that `TEMPORAL_*` variables and profiles name. */
export function temporalSettings(sandbox: SandboxLink | undefined) {
  if (sandbox) return { namespace: 'default', connectionOptions: { address: sandbox.temporalAddress } };
  const { namespace = 'default', connectionOptions } = loadClientConnectConfig();
  return {
    namespace,
    connectionOptions: { ...connectionOptions, address: connectionOptions.address ?? 'localhost:7233' },
  };
}

export const unreachableTemporal = (address: string, error: unknown): SparkdagError =>
  new SparkdagError(
    `Cannot reach Temporal at ${address} (${messageOf(error).split('\n')[0]}). Start one with \`sparkdag dev\`, or check the TEMPORAL_* variables.`,
  );

/** Close it with `client.connection.close()`. */
export async function connectTemporal(sandbox: SandboxLink | undefined): Promise<Client> {
  const { namespace, connectionOptions } = temporalSettings(sandbox);
  // A sandbox is known to be up, but it shares a machine with Spark.
  const connectTimeout = sandbox ? '1m' : '5s';
  const connection = await Connection.connect({
    ...connectionOptions,
    connectTimeout,
    interceptors: [retries()],
  }).catch((error: unknown) => {
    // The SDK's own message is the same for a wrong key, a wrong certificate and a closed port.
    const { cause } = error as Error;
    throw unreachableTemporal(connectionOptions.address, isGrpcServiceError(cause) ? cause.details : error);
  });
  return new Client({ connection, namespace, dataConverter });
}

/**
 * The label on this installation's Kubernetes objects. It holds the namespace's id and not its name, so that a worker
 * on another Temporal server never takes our pods for its own orphans.
 */
export async function installationId(client: Client, taskQueue: string): Promise<string> {
  const { namespace } = client.options;
  const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace }).catch((error: unknown) => {
    if (!isGrpcServiceError(error) || error.code !== GRPC_NOT_FOUND) throw error;
    throw new SparkdagError(`Temporal has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE.`);
  });
  return shortHash([namespaceInfo?.id, taskQueue], 20);
}
