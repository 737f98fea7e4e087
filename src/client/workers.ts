import { SparkdagError } from '../problems.ts';
import { GRPC, grpcCauseOf, type Session } from './session.ts';

/** Temporal remembers a poller for five minutes, but a live one comes back within its one-minute poll. */
const POLLED_WITHIN_MS = 90_000;
const ANSWER_WITHIN_MS = 15_000;
const WORKFLOW_TASK_QUEUE = 1;

export class NoWorkerError extends SparkdagError {}

export const noWorkerText = ({ project }: Session): string =>
  `No worker is polling the task queue "${project.name}". Start one with \`sparkdag worker\` or \`sparkdag dev\`.`;

export async function isWorkerPolling({ temporal, project }: Session): Promise<boolean> {
  const { pollers } = await temporal.workflowService.describeTaskQueue({
    namespace: temporal.options.namespace,
    taskQueue: { name: project.name },
    taskQueueType: WORKFLOW_TASK_QUEUE,
  });
  return pollers.some(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < POLLED_WITHIN_MS);
}

/** Queries and updates wait for a worker without end, so each gets a deadline. */
export async function askWorker<T>(session: Session, ask: () => Promise<T>): Promise<T> {
  if (!(await isWorkerPolling(session))) throw new NoWorkerError(noWorkerText(session));
  return session.temporal.withDeadline(Date.now() + ANSWER_WITHIN_MS, ask).catch((error: unknown) => {
    const grpc = grpcCauseOf(error);
    if (grpc?.code !== GRPC.deadlineExceeded && grpc?.code !== GRPC.failedPrecondition) throw error;
    throw new NoWorkerError(
      `No worker on the task queue "${session.project.name}" answered (${grpc.details.split(/,|\n| after /)[0]}). Check that \`sparkdag worker\` is running and read its log, then try again.`,
    );
  });
}
