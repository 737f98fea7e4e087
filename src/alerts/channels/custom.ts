import { functionSchema } from '../../dag/options.ts';
import { type AlertChannel, routeOf, routeSchema } from '../channel.ts';

const schema = routeSchema.extend({ send: functionSchema });

/** Calls your own function on a worker, at least once for each alert. */
export function customChannel(options: Omit<AlertChannel, 'recoveries' | 'resendMs'>): AlertChannel {
  return { ...routeOf('custom', schema, options), send: options.send };
}
