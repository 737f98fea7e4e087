import type { Connection } from '@temporalio/client';
import { GRPC, grpcCauseOf, type Session } from '../client/session.ts';
import { isWorkerPolling } from '../client/workers.ts';
import { SEARCH_ATTRIBUTES } from '../dag/protocol.ts';
import { formatMillis, toMillis } from '../duration.ts';
import { retentionOf } from '../schedules/retention.ts';
import { attempt, type Finding, failure, ok, orElse, warning } from './finding.ts';

const SHORTEST_RETENTION = toMillis('7d');
/** As Temporal's IndexedValueType numbers them. */
const TYPES = { Keyword: 2, KeywordList: 7 } as const;
const ATTRIBUTES = [
  [SEARCH_ATTRIBUTES.dag, 'Keyword'],
  [SEARCH_ATTRIBUTES.date, 'Keyword'],
  [SEARCH_ATTRIBUTES.failedStages, 'KeywordList'],
] as const;

export async function checkTemporal(session: Session): Promise<Finding[]> {
  const namespace = await attempt("the namespace's retention", () => retention(session));
  if (namespace.some(({ status }) => status === 'error')) return namespace;
  return [
    ...namespace,
    ...(await attempt(
      'the search attributes',
      () => searchAttributes(session),
      `See that the namespace has ${ATTRIBUTES.map(([name, type]) => `${name} (${type})`).join(', ')}.`,
    )),
    ...(await attempt('that a worker is polling', () => worker(session))),
  ];
}

async function retention({ temporal }: Session): Promise<Finding> {
  const { namespace } = temporal.options;
  const command = (verb: string) => `temporal operator namespace ${verb} --namespace ${namespace} --retention 720h`;
  const millis = await retentionOf(temporal).catch((error: unknown) => {
    if (grpcCauseOf(error)?.code !== GRPC.notFound) throw error;
  });
  if (millis === undefined) return failure(`Temporal has no namespace "${namespace}".`, command('create'));
  const kept = `The namespace "${namespace}" keeps closed runs for ${formatMillis(millis)}.`;
  if (millis >= SHORTEST_RETENTION) return ok(kept);
  return warning(`${kept} After that a run cannot be seen, retried or waited for.`, command('update'));
}

async function searchAttributes({ temporal }: Session): Promise<Finding[]> {
  const { namespace } = temporal.options;
  const { operatorService } = temporal.connection as Connection;
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const findings = ATTRIBUTES.flatMap(([name, type]) => {
    const command = (verb: string) =>
      `temporal operator search-attribute ${verb} --namespace ${namespace} --name ${name}`;
    const create = `${command('create')} --type ${type}`;
    if (!customAttributes[name])
      return warning(`The search attribute ${name} is missing, so Temporal's UI cannot filter by it.`, create);
    if (customAttributes[name] === TYPES[type]) return [];
    return failure(`The search attribute ${name} is not of type ${type}.`, `${command('remove')} && ${create}`);
  });
  return orElse(findings, 'The search attributes are registered.');
}

async function worker(session: Session): Promise<Finding> {
  const queue = `the task queue "${session.project.name}"`;
  if (await isWorkerPolling(session)) return ok(`A worker is polling ${queue}.`);
  return failure(
    `No worker is polling ${queue}.`,
    'Start one with `sparkdag worker`, or read its log if one is deployed.',
  );
}
