import { toAmount } from '../spark/sizes.ts';
import type { Notice, Verdict } from './causes.ts';
import { clip } from './log-evidence.ts';

/**
 * What it means that the API server would not create one of an attempt's objects: wait, or give up. A server that has
 * just started refuses even what is allowed until its caches are filled, so such a refusal counts only once it has lasted.
 */
export function judgeRefusal(
  status: number,
  reason: string,
  hasLasted: boolean,
): { notice: Notice } | { verdict: Verdict } {
  const message = clip(reason);
  const fatal = (cause: Verdict['cause']) => ({ verdict: { cause, message, neverRan: true } });
  if (/exceeded quota/.test(reason)) {
    return exceedsWholeQuota(reason)
      ? fatal('quota')
      : { notice: { reason: 'quota', message: `Waiting for room in the namespace's quota. ${message}` } };
  }
  if (/status unknown for quota/.test(reason) || status === 409) return { notice: { reason: 'quota', message } };
  if (/failed quota/.test(reason)) return fatal('quota');
  if (/violates PodSecurity/.test(reason)) return fatal('pod-security');
  if (!hasLasted && (status === 403 || status === 404)) return { notice: { reason: 'refused', message } };
  if (status === 404 || /not found|is being terminated|no PriorityClass with name/.test(reason))
    return fatal('missing-resource');
  if (status === 403 && /cannot \w+ resource/.test(reason)) return fatal('forbidden');
  return fatal('invalid');
}

/** The message ends `requested: cpu=8, used: cpu=0, limited: cpu=4`. */
function exceedsWholeQuota(message: string): boolean {
  const amounts = (label: string) => {
    const pairs = new RegExp(`${label}: (\\S+)`).exec(message)?.[1]?.matchAll(/([^,=]+)=([\d.]+[A-Za-z]*)/g) ?? [];
    return new Map([...pairs].map(([, resource, quantity = '']) => [resource, toAmount(quantity)]));
  };
  const limited = amounts('limited');
  // A quota of zero is how a namespace is put on hold, so it is waited for.
  return [...amounts('requested')].some(
    ([resource, amount]) => amount > (limited.get(resource) || Number.POSITIVE_INFINITY),
  );
}
