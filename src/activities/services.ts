import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Project } from '../config/project.ts';
import type { Clusters } from '../kubernetes/clusters.ts';
import type { NamespaceViews } from '../kubernetes/namespace-view.ts';

/** What a worker's activities and loops share. */
export interface Services {
  project: Project;
  temporal: Client;
  clusters: Clusters;
  views: NamespaceViews;
  logger: Logger;
  /** The value of the installation label on our Kubernetes objects. */
  installation: string;
  /** Our search attributes are registered in the Temporal namespace. */
  isSearchable: boolean;
}
