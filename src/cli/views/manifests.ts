import type { Manifests } from '../../spark/attempt.ts';
import { maskManifests } from '../../spark/redact.ts';
import { printJson } from '../options.ts';

/** Stand-ins for what only a real attempt has. */
export const PREVIEW_ATTEMPT = { id: 'preview', installation: 'preview', workflowId: 'preview' } as const;

export const printManifests = (manifests: Manifests): void =>
  printJson({ apiVersion: 'v1', kind: 'List', items: maskManifests(manifests) });
