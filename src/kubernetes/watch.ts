import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, V1Status } from '@kubernetes/client-node';
import { backoffMillis } from '../duration.ts';
import { hasStatus, type KubeApi, KubeError } from './api.ts';

export interface WatchOptions<T> {
  labelSelector?: string;
  fieldSelector?: string;
  /** Drops what is not needed before an object is kept. */
  slim?: (object: T) => T;
  /** How often to list again. A silent watch is noticed in a tenth of this. Default 5 minutes. */
  relistMs?: number;
  /** Called for each change. A deletion that a list revealed comes with the last state seen. */
  onChange(object: T, deleted: boolean): void;
  onError?(error: unknown): void;
}

type WatchEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: V1Status };

const RENEWALS = 10;

/** A copy of one collection, kept current by a watch, and by lists under backoff while the watch fails. */
export class WatchedCollection<T extends KubernetesObject> {
  private readonly byUid = new Map<string, T>();
  private readonly stopped = new AbortController();
  /** False until the first list, and again while the collection cannot be read. */
  isCurrent = false;

  constructor(
    private readonly api: KubeApi,
    private readonly path: string,
    private readonly options: WatchOptions<T>,
  ) {
    void this.run();
  }

  get(uid: string): T | undefined {
    return this.byUid.get(uid);
  }

  values(): IterableIterator<T> {
    return this.byUid.values();
  }

  stop(): void {
    this.stopped.abort();
  }

  private async run(): Promise<void> {
    const { signal } = this.stopped;
    let failures = 0;
    while (!signal.aborted) {
      const started = Date.now();
      let retryAfterMs = 0;
      try {
        await this.watchFrom(await this.list());
      } catch (error) {
        if (signal.aborted) return;
        if (!hasStatus(error, 410)) this.options.onError?.(error);
        if (error instanceof KubeError) retryAfterMs = error.retryAfterMs ?? 0;
      }
      // A watch that keeps ending at once, even cleanly, must not become a storm of lists.
      failures = Date.now() - started > this.relistMs / RENEWALS ? 0 : failures + 1;
      const pause = failures && backoffMillis(failures, 100, Math.min(15_000, this.relistMs), Math.random());
      await sleep(Math.max(pause, retryAfterMs), undefined, { signal }).catch(() => {});
    }
  }

  private get relistMs(): number {
    return this.options.relistMs ?? 300_000;
  }

  private get selectors() {
    return { labelSelector: this.options.labelSelector, fieldSelector: this.options.fieldSelector };
  }

  private async list(): Promise<string | undefined> {
    const { items, metadata } = await this.api
      .list<T>(this.path, this.selectors, this.stopped.signal)
      .catch((error: unknown) => {
        this.isCurrent = false;
        throw error;
      });
    const listed = new Set(items.map((item) => item.metadata?.uid));
    for (const [uid, object] of this.byUid) if (!listed.has(uid)) this.apply(object, true);
    for (const item of items) {
      const known = this.byUid.get(item.metadata?.uid ?? '');
      if (known?.metadata?.resourceVersion !== item.metadata?.resourceVersion) this.apply(item, false);
    }
    this.isCurrent = true;
    return metadata.resourceVersion;
  }

  /** Renews the watch often and from where it was, so that one that has gone silent is soon noticed, and costs no list. */
  private async watchFrom(listed: string | undefined): Promise<void> {
    const seconds = Math.ceil(this.relistMs / RENEWALS / 1000);
    let resourceVersion = listed;
    for (let renewal = 0; renewal < RENEWALS; renewal++) {
      const started = Date.now();
      const response = await this.api.stream(this.path, {
        query: { ...this.selectors, watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds: seconds },
        timeoutMs: seconds * 1000 + 3000,
        signal: this.stopped.signal,
      });
      const lines = createInterface({ input: response });
      response.on('close', () => lines.close());
      try {
        for await (const line of lines) resourceVersion = this.handle(JSON.parse(line) as WatchEvent<T>);
        if (!response.complete || Date.now() - started < seconds * 500) return;
      } finally {
        if (!response.complete) response.destroy();
      }
    }
  }

  private handle(event: WatchEvent<T>): string | undefined {
    if (event.type === 'ERROR')
      throw new KubeError(event.object.message ?? 'The watch failed.', event.object.code ?? 500);
    const resourceVersion = event.object.metadata?.resourceVersion;
    if (event.type !== 'BOOKMARK') this.apply(event.object, event.type === 'DELETED');
    return resourceVersion;
  }

  private apply(full: T, deleted: boolean): void {
    const object = this.options.slim?.(full) ?? full;
    const uid = object.metadata?.uid ?? '';
    if (deleted) this.byUid.delete(uid);
    else this.byUid.set(uid, object);
    this.options.onChange(object, deleted);
  }
}
