export type { Alert, AlertChannel } from './channel.ts';
