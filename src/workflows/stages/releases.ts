import { condition } from '@temporalio/workflow';
import type { ReleaseRequest } from '../../activities/contract.ts';
import type { Attempt } from '../../dag/state.ts';
import type { Notice } from '../../restart/causes.ts';
import type { Work } from '../work.ts';

const BATCHES_AT_ONCE = 4;

interface Batch {
  pods: ReleaseRequest[];
  obstacles: Promise<(Notice | null)[]>;
}

/** Each workflow has its own copy of this module. */
let gathering: Batch | undefined;
let underWay = 0;

/**
 * Lets go of a pod, or says what that is waiting for. Pods that nothing waits for share an activity when many end
 * together, which saves a third of a wide run's history.
 */
export async function releasePod(
  work: Work,
  attempt: Attempt,
  request: ReleaseRequest,
  canWait: boolean,
): Promise<Notice | null | undefined> {
  const send = (pods: ReleaseRequest[]) => {
    const step = pods.length > 1 ? `clean up, with ${pods.length - 1} more` : 'clean up';
    return work.activities(step, attempt).releasePods({ pods, canWait });
  };
  if (!canWait) return (await send([request]))[0];

  gathering ??= gather(send);
  const { pods, obstacles } = gathering;
  const index = pods.push(request) - 1;
  return (await obstacles)[index];
}

function gather(send: (pods: ReleaseRequest[]) => Batch['obstacles']): Batch {
  const pods: ReleaseRequest[] = [];
  const obstacles = condition(() => underWay < BATCHES_AT_ONCE).then(() => {
    gathering = undefined;
    underWay++;
    return send(pods).finally(() => underWay--);
  });
  return { pods, obstacles };
}
