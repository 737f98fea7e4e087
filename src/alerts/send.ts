import type { Config } from '../config/define.ts';
import { messageOf, SparkdagError } from '../problems.ts';
import { TimeoutError, within } from '../time-limit.ts';
import { type Alert, type AlertChannel, DeliveryError } from './channel.ts';
import { SEND_TIMEOUT_MS } from './incident.ts';
import { headOf, oneLine } from './text.ts';

const SHORTEST_HIDDEN_VALUE = 8;

/** The config's channels by name. A repeated name gets a number. */
export function channelsOf({ alerts = [] }: Config): Map<string, AlertChannel> {
  const channels = new Map<string, AlertChannel>();
  for (const channel of alerts) {
    const base = channel.name ?? 'custom';
    let name = base;
    for (let number = 2; channels.has(name); number++) name = `${base}-${number}`;
    channels.set(name, channel);
  }
  return channels;
}

/** One try, bounded in time even when the channel ignores its signal. Resolves to the failure, if there is one. */
export async function trySend(channel: AlertChannel, alert: Alert): Promise<DeliveryError | undefined> {
  try {
    return void (await within(SEND_TIMEOUT_MS, async (signal) => channel.send(alert, { signal })));
  } catch (error) {
    if (error instanceof TimeoutError)
      return new DeliveryError(`No answer came in ${SEND_TIMEOUT_MS / 1000}s. Check that the receiver is up.`);
    if (error instanceof DeliveryError) return error;
    return new DeliveryError(error instanceof SparkdagError ? error.message : withoutCredentials(messageOf(error)));
  }
}

/** An error from a user's function may quote what it was given, which is usually a URL or a variable's value. */
function withoutCredentials(message: string): string {
  const hidden = Object.entries(process.env)
    .flatMap(([name, value = '']) => (value.length >= SHORTEST_HIDDEN_VALUE ? [{ name, value }] : []))
    .sort((a, b) => b.value.length - a.value.length)
    .reduce(
      (text, { name, value }) => text.split(value).join(`$${name}`),
      message.replace(/\w{1,20}:\/\/\S+/g, '<url>'),
    );
  return headOf(oneLine(hidden), 500);
}
