import type { Command } from 'commander';
import { pauseSchedules } from '../../client/schedules.ts';
import { scheduleCommand } from '../schedule-command.ts';

export default (command: Command): void =>
  scheduleCommand(command.option('--reason <text>', 'why, for the Temporal UI'), {
    act: pauseSchedules,
    changed: 'paused',
    unchanged: 'was paused already',
    footer: 'Open runs go on. `sparkdag cancel` stops one.',
  });
