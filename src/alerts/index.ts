export type { Alert, AlertChannel } from './channel.ts';
export { alertmanager } from './channels/alertmanager.ts';
export { customChannel } from './channels/custom.ts';
export { email } from './channels/email.ts';
export { pagerDuty } from './channels/pager-duty.ts';
export { slack } from './channels/slack.ts';
export { webhook } from './channels/webhook.ts';
