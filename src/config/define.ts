import { z } from 'zod';
import type { AlertChannel } from '../alerts/channel.ts';
import type { Dag, StageOptions } from '../dag/define.ts';
import { type Defaults, defaultsSchema } from '../dag/options.ts';
import { logStoreSchema } from '../logs/options.ts';
import { durationSchema } from '../restart/options.ts';
import { spotNodesSchema } from '../spark/options.ts';

const clusterSchema = z.strictObject({
  /** A kubeconfig file. Default: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig: z.string().optional(),
  /** Default: the kubeconfig's current context. */
  context: z.string().optional(),
  /** Where jobs run unless they say otherwise. Default: the context's namespace. */
  namespace: z.string().optional(),
  /** How spot nodes are marked. Default: as GKE, EKS, Karpenter and AKS mark them. */
  spot: spotNodesSchema.optional(),
  /** Set it to false where a Node may be deleted while its machine still runs. Default true. */
  nodeDeletionIsProof: z.boolean().optional(),
});
export type ClusterOptions = z.input<typeof clusterSchema>;

export const configSchema = z.strictObject({
  /** Names this installation, and is its Temporal task queue. Default `sparkdag`. */
  name: z
    .string()
    .regex(/^[\w.-]{1,63}$/, 'use up to 63 letters, digits, dots, dashes and underscores')
    .optional(),
  dags: z.array(z.unknown()).optional(),
  jobs: z.record(z.string(), z.unknown()).optional(),
  defaults: defaultsSchema.optional(),
  /** Named clusters. Stages run in `default` unless they name another. */
  clusters: z.record(z.string(), clusterSchema).optional(),
  /** Each pool's number of slots, shared by all runs and workers. Default: no pools. */
  pools: z.record(z.string().regex(/^[\w.-]{1,63}$/), z.int().min(1)).optional(),
  /** Where alerts go. Default: nowhere. */
  alerts: z
    .array(
      z.custom<AlertChannel>(
        (value) => typeof (value as AlertChannel)?.send === 'function',
        'expected a channel, such as slack({ url })',
      ),
    )
    .optional(),
  /** Where driver logs are archived. Default: the folder `.sparkdag/logs` beside the config. */
  logs: logStoreSchema.optional(),
  /** Addresses for links in alerts and status. Default: no links. */
  links: z.strictObject({ temporalUi: z.url().optional(), historyServer: z.url().optional() }).optional(),
  /** How long the reaper leaves things in the cluster. */
  keep: z
    .strictObject({
      /** How long a stage's last failed pod stays. Default 24h. */
      failedPods: durationSchema.optional(),
      /** How long the success of a terminated run's driver is kept for a retry to find. Default 30d. */
      unrecordedSuccess: durationSchema.optional(),
    })
    .optional(),
  /** How soon trouble is noticed. */
  timing: z
    .strictObject({
      /** A worker that is silent this long is taken for dead, and another follows its drivers. Default 60s. */
      heartbeat: durationSchema.optional(),
      /** How often the reaper looks for pods that no run claims. Default 30s. */
      reap: durationSchema.optional(),
      /** A wait this long raises a `stuck` alert. Default 15m. */
      stuckAfter: durationSchema.optional(),
    })
    .optional(),
});

/** What `defineConfig` takes. */
export type Config = Omit<z.input<typeof configSchema>, 'dags' | 'jobs' | 'defaults'> & {
  /** The results of `defineDag`. Default: none. */
  dags?: readonly Dag[];
  /** Jobs for `runSparkJob` in your own workflows. Their functions get its `input` as `run.params`. Default: none. */
  jobs?: Record<string, Defaults | Pick<StageOptions, 'args' | 'conf' | 'env' | 'output'>>;
  /** For every stage of every DAG. */
  defaults?: Defaults;
};

/** The default export of `sparkdag.config.ts`. */
export const defineConfig = (config: Config): Config => Object.freeze({ ...config });
