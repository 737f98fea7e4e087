import type { V1Container, V1ObjectMeta, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import type { ContainerLog } from './container-log.ts';
import type { Uplink } from './uplink.ts';
import type { VolumeFiles } from './volumes.ts';

/** A pod as the API server returns it once it is bound to a node. */
export interface Pod extends V1Pod {
  metadata: V1ObjectMeta & { name: string; namespace: string; uid: string };
  spec: V1PodSpec;
}

export interface Exit {
  exitCode: number;
  /** Default `Completed` or `Error`, by the code. */
  reason?: string;
  /** What the container left in its termination log. */
  message?: string | undefined;
}

/** What a pod's containers share. */
export interface PodContext {
  pod: Pod;
  podIP: string;
  dir: string;
  uplink: Uplink;
  /** The content of the volumes that come from API objects, by volume name. */
  volumes: Map<string, VolumeFiles>;
  evictForDisk(): void;
}

/** One container, with every reference in its command, arguments and environment resolved. */
export interface Launch extends PodContext {
  container: V1Container;
  command: string[];
  args: string[];
  env: Record<string, string>;
  log: ContainerLog;
}

export interface RunningContainer {
  exited: Promise<Exit>;
  /** Runs the preStop hook, if there is one, and then sends SIGTERM. */
  terminate(): void;
  kill(): void;
}

/** Does a container's slow set-up. What it returns starts the container at once, so a stop cannot slip in between. */
export type Image = (launch: Launch) => Promise<() => RunningContainer>;

/** Rejects when the image cannot be had. */
export type PullImage = (name: string) => Promise<Image>;

/** The exit codes of a process that SIGKILL or SIGTERM ended. */
export const KILLED = 137;
export const TERMINATED = 143;

/** The client's types say Date where the wire has text. */
export const now = (): Date => new Date().toISOString() as unknown as Date;
