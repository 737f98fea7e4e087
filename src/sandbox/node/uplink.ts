import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { backoffMillis } from '../../duration.ts';
import { corePath, hasStatus, type KubeApi, KubeError } from '../../kubernetes/api.ts';
import { messageOf } from '../../problems.ts';

// Thousands of pods may report at once. They queue here, so that heartbeats still find a free connection.
const inTurn = pLimit(16);

export const warn = (error: unknown): void => console.error(`node agent: ${messageOf(error)}`);

/** One node's way to the API server. Calls wait out partitions and outages, and never end once the node is gone. */
export class Uplink {
  private healed: Promise<void> | undefined;
  private heal = () => {};

  constructor(
    private readonly api: KubeApi,
    private readonly nodeName: string,
  ) {}

  get isUp(): boolean {
    return !this.healed;
  }

  cut(): void {
    this.healed ??= new Promise((resolve) => {
      this.heal = resolve;
    });
  }

  restore(): void {
    this.healed = undefined;
    this.heal();
  }

  async call<T>(request: (api: KubeApi) => Promise<T>): Promise<T> {
    for (let retry = 0; ; retry++) {
      await this.healed;
      try {
        const answer = await inTurn(async () => (this.isUp ? { value: await request(this.api) } : undefined));
        if (answer) return answer.value;
      } catch (error) {
        if (!(error instanceof KubeError && error.isTransient)) throw error;
        await sleep(backoffMillis(retry, 200, 3000, Math.random()));
      }
    }
  }

  async event(pod: V1Pod, type: 'Normal' | 'Warning', reason: string, message: string, fieldPath?: string) {
    const { name, namespace = '', uid } = pod.metadata ?? {};
    const at = new Date().toISOString();
    const event = {
      metadata: { name: `${name?.slice(0, 200)}.${randomUUID()}` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid, fieldPath },
      source: { component: 'kubelet', host: this.nodeName },
      reportingComponent: 'kubelet',
      reportingInstance: this.nodeName,
      firstTimestamp: at,
      lastTimestamp: at,
      count: 1,
      type,
      reason,
      message,
    };
    await this.call((api) => api.create(corePath(namespace, 'events'), event)).catch((error: unknown) => {
      // A namespace that is being deleted takes no more events.
      if (!hasStatus(error, 403, 404, 409)) warn(error);
    });
  }
}
