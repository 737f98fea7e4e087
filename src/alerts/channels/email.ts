import { z } from 'zod';
import { envRefSchema, readSetting } from '../../references.ts';
import { AFTER_REFUSAL_MS, type Alert, type AlertChannel, DeliveryError, routeOf, routeSchema } from '../channel.ts';
import { headOf, oneLine } from '../text.ts';

const SUBJECT_LENGTH = 200;
const SILENCE_MS = 10_000;

const smtpUrl = z.url({ protocol: /^smtps?$/, error: 'expected an smtp or smtps URL' });
const address = z.string().regex(/^[^\p{Cc}]+@[^\p{Cc}]+$/u, 'expected an email address');

const schema = routeSchema.extend({
  /** `smtp://user:password@host:587`, or `smtps://` for TLS from the start. */
  url: z.union([smtpUrl, envRefSchema], "expected an smtp or smtps URL, or env('NAME')"),
  /** The sender, such as `Nightly ETL <etl@example.com>`. */
  from: address,
  /** One address, or a list. */
  to: z.union([address, z.array(address).min(1)], 'expected an email address, or a list of them'),
});

/** Sends plain-text mail over SMTP. */
export function email(options: z.input<typeof schema>): AlertChannel {
  return {
    ...routeOf('email', schema, options),
    recoveries: 'summary',
    async send(alert) {
      const url = readSetting(options.url, process.env);
      if (!smtpUrl.safeParse(url).success) throw new DeliveryError('Its `url` is not an smtp or smtps URL.');
      const { createTransport } = await import('nodemailer');
      const server = new URL(url);
      const defaults = {
        connectionTimeout: SILENCE_MS,
        greetingTimeout: SILENCE_MS,
        socketTimeout: SILENCE_MS,
        // A password is never sent in the clear unless the URL says `?requireTLS=false`.
        requireTLS: server.username !== '',
      };
      for (const [name, value] of Object.entries(defaults)) {
        if (!server.searchParams.has(name)) server.searchParams.set(name, String(value));
      }
      const { rejected } = await createTransport(server.href)
        .sendMail({ from: options.from, to: options.to, ...mailFor(alert) })
        .catch(explainSmtp);
      // SMTP succeeds when any one recipient is accepted. Another try would send the others the mail again.
      if (rejected.length > 0) {
        const message = `The server refused ${rejected.join(', ')}, and took the other addresses. Check the channel's \`to\`.`;
        throw new DeliveryError(message, { isPointless: true });
      }
    },
  };
}

function mailFor({ id, key, resolves, severity, title, message, cause, evidence, nextStep, url }: Alert) {
  const paragraphs = [title, message, cause && `Cause: ${cause}`, nextStep && `Next: ${nextStep}`, url, evidence];
  return {
    subject: headOf(oneLine(resolves ? title : `[${severity}] ${title}`), SUBJECT_LENGTH),
    text: paragraphs.filter(Boolean).join('\n\n'),
    messageId: `<${id}@sparkdag.invalid>`,
    references: `<${key}@sparkdag.invalid>`,
    headers: { 'Auto-Submitted': 'auto-generated' },
  };
}

/** The server's own words may repeat the login, so only its codes are kept. A 5xx reply to the mail itself is final. */
function explainSmtp({ code, responseCode }: { code?: string; responseCode?: number }): never {
  const codes = [code, responseCode].filter(Boolean).join(' ');
  const isRefused = (responseCode ?? 0) >= 500;
  const isPointless = isRefused && (code === 'EENVELOPE' || code === 'EMESSAGE');
  throw new DeliveryError(`The mail was not accepted (${codes}). Check the channel's \`url\`, login and addresses.`, {
    isPointless,
    afterMs: isRefused && !isPointless ? AFTER_REFUSAL_MS : undefined,
  });
}
