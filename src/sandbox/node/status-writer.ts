import type { V1PodStatus } from '@kubernetes/client-node';
import { corePath, hasStatus, type KubeApi } from '../../kubernetes/api.ts';
import { mergeStatus } from './pod-status.ts';
import { now, type Pod } from './runtime.ts';
import { type Uplink, warn } from './uplink.ts';

export const podPath = ({ metadata }: Pod): string => corePath(metadata.namespace, 'pods', metadata.name);

/** Writes one pod's status, one request at a time. A status that is overtaken while it waits is never sent. */
export class StatusWriter {
  private pending: V1PodStatus | undefined;
  private written: Promise<void> = Promise.resolve();

  constructor(
    private readonly uplink: Uplink,
    private stored: Pod,
  ) {}

  /** Keeps the newest copy of the pod, which spares the next write a conflict. */
  observe(pod: Pod): void {
    if (Number(pod.metadata.resourceVersion) > Number(this.stored.metadata.resourceVersion)) this.stored = pod;
  }

  write(status: V1PodStatus): Promise<void> {
    this.pending = status;
    this.written = this.written
      .then(() => this.pending && this.uplink.call((api) => this.flush(api)))
      .catch((error: unknown) => {
        if (!hasStatus(error, 404)) warn(error);
      });
    return this.written;
  }

  private async flush(api: KubeApi): Promise<void> {
    const path = podPath(this.stored);
    while (this.pending) {
      const sending = this.pending;
      // The version makes the merge with what others wrote atomic, and no other pod of this name can have it.
      const { uid, resourceVersion } = this.stored.metadata;
      const body = { metadata: { uid, resourceVersion }, status: mergeStatus(this.stored.status, sending, now()) };
      try {
        // One try: the uplink repeats the call, and it knows when the node has been cut off.
        const contentType = 'application/merge-patch+json';
        this.observe(await api.request<Pod>('PATCH', `${path}/status`, { body, contentType, tries: 1 }));
        if (this.pending === sending) this.pending = undefined;
        return;
      } catch (error) {
        if (!hasStatus(error, 409, 422)) throw error;
        const current = await api.get<Pod>(path);
        if (current?.metadata.uid !== uid) this.pending = undefined;
        else if (error.status === 422) throw error;
        else this.observe(current);
      }
    }
  }
}
