import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import { corePath, type KubeApi } from '../src/kubernetes/api.ts';
import { WatchedCollection } from '../src/kubernetes/watch.ts';
import { until } from './wait.ts';

/** Times are `performance.now()` when the watch delivered the change. */
export interface Driver {
  name: string;
  /** When it had no gate and its conf existed. */
  createdAt: number;
  isRunning?: boolean;
  endedAt?: number;
  node?: string | undefined;
}

/** The ConfigMaps and Secrets that a pod mounts, as `collection/name`. */
const confOf = (pod: V1Pod): string[] =>
  (pod.spec?.volumes ?? []).flatMap(({ configMap, secret, projected }) =>
    [
      configMap && `configmaps/${configMap.name}`,
      secret && `secrets/${secret.secretName}`,
      ...(projected?.sources ?? []).flatMap((source) => [
        source.configMap && `configmaps/${source.configMap.name}`,
        source.secret && `secrets/${source.secret.name}`,
      ]),
    ].filter((name) => name !== undefined),
  );

/** Watches one namespace from outside, in the same way for every contender. */
export class Observer {
  /** In the order of their creation, since the last `clear`. */
  drivers: Driver[] = [];
  private readonly byUid = new Map<string, Driver>();
  private readonly unready = new Set<string>();
  private readonly conf = new Set<string>();
  private readonly pods: WatchedCollection<V1Pod>;
  private readonly watches: WatchedCollection<KubernetesObject>[];

  private constructor(
    private readonly kube: KubeApi,
    private readonly namespace: string,
  ) {
    this.pods = new WatchedCollection(kube, corePath(namespace, 'pods'), { onChange: (pod) => this.see(pod) });
    this.watches = ['configmaps', 'secrets'].map(
      (collection) =>
        new WatchedCollection(kube, corePath(namespace, collection), {
          slim: ({ metadata }) => ({ metadata }),
          onChange: ({ metadata }, deleted) => {
            this.conf[deleted ? 'delete' : 'add'](`${collection}/${metadata?.name}`);
            for (const pod of [...this.unready].map((uid) => this.pods.get(uid))) if (pod) this.see(pod);
          },
        }),
    );
  }

  static async open(kube: KubeApi, namespace: string): Promise<Observer> {
    const observer = new Observer(kube, namespace);
    await until('the watches', () => [observer.pods, ...observer.watches].every(({ isCurrent }) => isCurrent));
    return observer;
  }

  running(count: number): Promise<void> {
    return until(`${count} running drivers`, () => this.drivers.filter((one) => one.isRunning).length >= count);
  }

  ended(count: number): Promise<void> {
    return until(`${count} drivers to end`, () => this.drivers.filter((one) => one.endedAt).length >= count);
  }

  /** Removes what a contender has left, so that the next round starts in an empty namespace. */
  async clear(): Promise<void> {
    const body = { gracePeriodSeconds: 0 };
    await this.kube.request('DELETE', corePath(this.namespace, 'pods'), { body, timeoutMs: 120_000 });
    const isEmpty = async (collection: string) => {
      const path = corePath(this.namespace, collection);
      return (await this.kube.request<{ items: unknown[] }>('GET', path, { query: { limit: 1 } })).items.length === 0;
    };
    await until('an empty namespace', async () => (await isEmpty('pods')) && isEmpty('services'), 200);
    this.drivers = [];
  }

  close(): void {
    for (const watch of [this.pods, ...this.watches]) watch.stop();
  }

  private see(pod: V1Pod): void {
    const uid = pod.metadata!.uid!;
    let driver = this.byUid.get(uid);
    if (!driver) {
      if (pod.spec?.schedulingGates?.length) return;
      if (!confOf(pod).every((name) => this.conf.has(name))) return void this.unready.add(uid);
      driver = { name: pod.metadata!.name!, createdAt: performance.now() };
      this.unready.delete(uid);
      this.byUid.set(uid, driver);
      this.drivers.push(driver);
    }
    const state = pod.status?.containerStatuses?.[0]?.state;
    driver.node = pod.spec?.nodeName;
    driver.isRunning = Boolean(state?.running);
    if (state?.terminated) driver.endedAt ??= performance.now();
  }
}
