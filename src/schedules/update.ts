import type { Client, ScheduleDescription, ScheduleUpdateOptions } from '@temporalio/client';
import {
  compileUpdatedScheduleOptions,
  encodeScheduleAction,
  encodeSchedulePolicies,
  encodeScheduleSpec,
} from '@temporalio/client/lib/schedule-helpers';

/**
 * Replaces all but the state of a schedule that is still as it was `seen`. The SDK's own update sends no conflict token,
 * and so undoes a pause made in between. Temporal may drop a stale update with no error, so describe the schedule after.
 */
export async function updateIfUnchanged(
  { workflowService, options }: Client,
  { scheduleId, raw: seen }: ScheduleDescription,
  definition: Omit<ScheduleUpdateOptions, 'state'>,
): Promise<void> {
  const { namespace, identity, loadedDataConverter } = options;
  const { spec, action, policies } = compileUpdatedScheduleOptions(scheduleId, { ...definition, state: {} });
  await workflowService.updateSchedule({
    ...{ namespace, identity, scheduleId, conflictToken: seen.conflictToken, requestId: crypto.randomUUID() },
    schedule: {
      spec: encodeScheduleSpec(spec),
      action: await encodeScheduleAction(loadedDataConverter, namespace, action, {}),
      policies: encodeSchedulePolicies(policies),
      state: seen.schedule?.state,
    },
  });
}
