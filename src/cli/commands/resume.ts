import type { Command } from 'commander';
import { resumeSchedules } from '../../client/schedules.ts';
import { scheduleCommand } from '../schedule-command.ts';

export default (command: Command): void =>
  scheduleCommand(command, {
    act: resumeSchedules,
    changed: 'resumed',
    unchanged: 'was not paused',
    footer: 'Ticks that passed during the pause do not run. `sparkdag backfill` runs them.',
  });
