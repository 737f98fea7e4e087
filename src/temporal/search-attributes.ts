import type { Client, Connection } from '@temporalio/client';
import { SEARCH_ATTRIBUTES } from '../dag/protocol.ts';

const KEYWORD = 2;
const KEYWORD_LIST = 7;

const WANTED = {
  [SEARCH_ATTRIBUTES.dag]: KEYWORD,
  [SEARCH_ATTRIBUTES.date]: KEYWORD,
  [SEARCH_ATTRIBUTES.failedStages]: KEYWORD_LIST,
};

/**
 * Registers our search attributes where that is allowed, and says whether runs may use them. Setting one that the
 * server does not know stalls a run, so the test is a query that needs them, which also works on Temporal Cloud.
 */
export async function ensureSearchAttributes(client: Client): Promise<boolean> {
  const areUsable = () =>
    client.workflow
      .count(
        Object.keys(WANTED)
          .map((name) => `${name} = 'sparkdag'`)
          .join(' AND '),
      )
      .then(
        () => true,
        () => false,
      );
  if (await areUsable()) return true;
  const { operatorService } = client.connection as Connection;
  await operatorService
    .addSearchAttributes({ namespace: client.options.namespace, searchAttributes: WANTED })
    .catch(() => {});
  return areUsable();
}
