import { resolve } from 'node:path';
import type { ClusterOptions } from '../config/define.ts';
import type { Project } from '../config/project.ts';
import { SparkdagError } from '../problems.ts';
import { KubeApi } from './api.ts';

export interface Cluster {
  name: string;
  api: KubeApi;
  options: ClusterOptions;
  /** Where jobs run unless they say otherwise. */
  namespace: string;
}

/** The config's clusters, each connected when first used. In the sandbox every one of them is the sandbox. */
export class Clusters {
  private readonly connected = new Map<string, Promise<Cluster>>();

  constructor(private readonly project: Project) {}

  get(name = 'default'): Promise<Cluster> {
    let cluster = this.connected.get(name);
    if (!cluster) {
      cluster = this.connect(name);
      cluster.catch(() => this.connected.delete(name));
      this.connected.set(name, cluster);
    }
    return cluster;
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.connected.values()].map(async (cluster) => (await cluster).api.close()));
  }

  private async connect(name: string): Promise<Cluster> {
    const { config, sandbox, dir } = this.project;
    const options = config.clusters?.[name] ?? (name === 'default' ? {} : undefined);
    if (!options) throw new SparkdagError(`The config has no cluster "${name}". Add it to \`clusters\`.`);
    const own = { kubeconfig: options.kubeconfig && resolve(dir, options.kubeconfig), context: options.context };
    const api = await KubeApi.connect(sandbox ? { kubeconfig: sandbox.kubeconfig } : own);
    return { name, api, options, namespace: options.namespace ?? api.defaultNamespace };
  }
}
