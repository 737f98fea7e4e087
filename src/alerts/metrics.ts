import { Counter } from 'prom-client';

export const DELIVERY_OUTCOMES = ['delivered', 'failed', 'dropped'] as const;

/** The worker adds it to its own registry. */
export const alertDeliveries = new Counter({
  name: 'sparkdag_alert_deliveries_total',
  help: 'Tries at sending an alert. A failed one is tried again; a dropped one is not.',
  labelNames: ['channel', 'outcome'],
  registers: [],
});
