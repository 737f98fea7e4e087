import { Counter, Gauge } from 'prom-client';

export const LOSS_REASONS = ['not-stored', 'unreadable'] as const;
export type LossReason = (typeof LOSS_REASONS)[number];

/** The worker adds these to its own registry. */
export const logsLost = new Counter({
  name: 'sparkdag_logs_lost_total',
  help: 'Driver logs whose end, or more, is missing from the archive for good.',
  labelNames: ['reason'],
  registers: [],
});

export const logsWaiting = new Gauge({
  name: 'sparkdag_logs_waiting',
  help: 'Logs of ended drivers that this worker is still trying to archive.',
  registers: [],
});
