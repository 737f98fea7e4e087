import type { z } from 'zod';
import { scheduleSchema } from '../../dag/ticks.ts';
import type { ImportedDag, Note } from '../imported.ts';
import type { Placeholders } from '../placeholders.ts';
import type { scheduledSchema } from './schema.ts';

const NAMED = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

/** The schedule of a ScheduledSparkApplication, where a cron can say it. */
export function scheduleOf(
  spec: z.output<typeof scheduledSchema>['spec'],
  notes: Note[],
  placeholders: Placeholders,
): ImportedDag['schedule'] {
  const note = (text: string) => notes.push({ at: 'schedule', text });
  const [, ownZone, written = ''] =
    /^(?:(?:CRON_)?TZ=(\S+)\s+)?(.*)$/s.exec(placeholders.sample(spec.schedule).trim()) ?? [];
  const evenly = cronOfInterval(written);
  const cron = NAMED.get(written) ?? evenly ?? written;
  if (!scheduleSchema.shape.cron.safeParse(cron).success) {
    note(`Not carried over: the schedule "${written}", which is no cron of five fields. Add \`schedule: { cron }\`.`);
    return undefined;
  }
  if (evenly) note(`"${written}" counted from whenever it was applied. This cron keeps the interval, on the clock.`);
  const zone = ownZone ?? placeholders.sample(spec.timeZone ?? 'Local');
  const isKnown = zone !== 'Local' && scheduleSchema.shape.timeZone.safeParse(zone).success;
  if (zone === 'Local') note("The cron ran in the zone of the operator's pod, which is assumed to be UTC.");
  else if (!isKnown) note(`"${zone}" is no IANA time zone, so the cron is read in UTC. Set timeZone.`);
  if (spec.suspend) note('It was suspended in the operator too.');
  if (spec.concurrencyPolicy !== 'Forbid') {
    note(
      `concurrencyPolicy was ${spec.concurrencyPolicy ?? 'Allow'}. Here a run waits for the one before it and never stops it; maxActiveRuns lets runs overlap.`,
    );
  }
  return { cron, timeZone: isKnown ? zone : undefined };
}

/** For `@every 15m` and the like, when the interval divides an hour or a day. */
function cronOfInterval(schedule: string): string | undefined {
  const [, hours = 0, minutes = 0, seconds = 0] = /^@every (?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?$/.exec(schedule) ?? [];
  const total = Number(hours) * 60 + Number(minutes) + Number(seconds) / 60;
  if (total === 0 || !Number.isInteger(total)) return undefined;
  if (total === 24 * 60) return '0 0 * * *';
  if (total % 60 === 0 && 24 % (total / 60) === 0) return `0 */${total / 60} * * *`;
  return 60 % total === 0 ? `*/${total} * * * *` : undefined;
}
