import { type Client, isGrpcServiceError, NamespaceNotFoundError } from '@temporalio/client';
import { loadProject } from '../config/load.ts';
import type { Project } from '../config/project.ts';
import { SparkdagError } from '../problems.ts';
import { connectTemporal, temporalSettings, unreachableTemporal } from '../temporal/connection.ts';

/** A loaded config, and a connection to the Temporal that runs it. */
export interface Session {
  project: Project;
  temporal: Client;
}

export const GRPC = {
  deadlineExceeded: 4,
  notFound: 5,
  permissionDenied: 7,
  failedPrecondition: 9,
  unimplemented: 12,
  unavailable: 14,
} as const;

/** Close it with `temporal.connection.close()`. */
export async function openSession(config: string | Project | undefined): Promise<Session> {
  const project = typeof config === 'object' ? config : await loadProject(config);
  return { project, temporal: await connectTemporal(project.sandbox) };
}

/** Loads the config, connects, and always closes. A gRPC error leaves as one line for a person. */
export async function withSession<T>(
  config: string | Project | undefined,
  fn: (session: Session) => Promise<T>,
): Promise<T> {
  const session = await openSession(config);
  try {
    return await fn(session);
  } catch (error) {
    throw explainGrpc(session, error);
  } finally {
    await session.temporal.connection.close();
  }
}

/** The SDK wraps the server's answer in errors such as "Failed to start Workflow". */
export function grpcCauseOf(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? grpcCauseOf(error.cause) : undefined;
}

/** Any other error comes back unchanged. */
export function explainGrpc({ project }: Session, error: unknown): unknown {
  if (error instanceof NamespaceNotFoundError)
    return new SparkdagError(`Temporal has no namespace "${error.namespace}". Create it, or set TEMPORAL_NAMESPACE.`);
  const grpc = grpcCauseOf(error);
  if (!grpc) return error;
  const { namespace, connectionOptions } = temporalSettings(project.sandbox);
  if (grpc.code === GRPC.unavailable || grpc.code === GRPC.deadlineExceeded)
    return unreachableTemporal(connectionOptions.address, grpc.details);
  return new SparkdagError(
    `Temporal at ${connectionOptions.address} refused a request in namespace "${namespace}": ${grpc.details.split('\n')[0]?.replace(/\.$/, '')}. \`sparkdag doctor\` checks the connection.`,
  );
}
