import type { z } from 'zod';
import {
  type AlertChannel,
  credentialOf,
  DeliveryError,
  routeOf,
  routeSchema,
  settingSchema,
  urlSchema,
} from '../channel.ts';
import { postJson } from '../post.ts';

const GONE = 410;

const schema = routeSchema.extend({
  /** The receiver. It may hold a user and password. */
  url: urlSchema,
  /** The signing secret: `whsec_` and then 24 to 64 random bytes in base64. */
  secret: settingSchema,
});

/** Posts each alert as JSON, signed as the Standard Webhooks specification says. */
export function webhook(options: z.input<typeof schema>): AlertChannel {
  return {
    ...routeOf('webhook', schema, options),
    async send(alert, { signal }) {
      const body = JSON.stringify({
        type: `sparkdag.${alert.event.replaceAll('-', '_')}`,
        timestamp: alert.endedAt ?? alert.startedAt,
        data: alert,
      });
      const now = new Date();
      const signer = await signerFor(credentialOf(options.secret));
      const headers = {
        'webhook-id': alert.id,
        'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
        'webhook-signature': signer.sign(alert.id, now, body),
      };
      await postJson(options.url, body, { signal, headers, isFinal: (status) => status === GONE });
    },
  };
}

async function signerFor(secret: string) {
  const { Webhook } = await import('standardwebhooks');
  try {
    return new Webhook(secret);
  } catch {
    throw new DeliveryError('Its `secret` is not base64. Make one with `echo whsec_$(openssl rand -base64 32)`.');
  }
}
