import { SparkdagError } from '../problems.ts';
import { pollersOf } from '../schedules/pollers.ts';
import { GRPC, grpcCauseOf, type Session } from './session.ts';

const ANSWER_WITHIN_MS = 15_000;

export class NoWorkerError extends SparkdagError {}

export const noWorkerText = ({ project }: Session): string =>
  `No worker is polling the task queue "${project.name}". Start one with \`sparkdag worker\` or \`sparkdag dev\`.`;

export const isWorkerPolling = async ({ temporal, project }: Session): Promise<boolean> =>
  (await pollersOf(temporal, project.name)).length > 0;

/** Queries and updates wait for a worker without end, so each gets a deadline. */
export async function askWorker<T>(session: Session, ask: () => Promise<T>, nextStep = 'try again'): Promise<T> {
  if (!(await isWorkerPolling(session))) throw new NoWorkerError(noWorkerText(session));
  return session.temporal.withDeadline(Date.now() + ANSWER_WITHIN_MS, ask).catch((error: unknown) => {
    const grpc = grpcCauseOf(error);
    if (grpc?.code !== GRPC.deadlineExceeded && grpc?.code !== GRPC.failedPrecondition) throw error;
    throw new NoWorkerError(
      `No worker on the task queue "${session.project.name}" answered (${grpc.details.split(/,|\n| after /)[0]}). Check that \`sparkdag worker\` is running and read its log, then ${nextStep}.`,
    );
  });
}
