import http from 'node:http';
import https from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { SparkdagError } from '../problems.ts';
import { rotatingCredentials } from './credentials.ts';
import { SharedConnections } from './http2.ts';

export interface ConnectionOptions {
  /** A kubeconfig file. Default: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

/** The address of one API server, and credentials that are read again as they rotate. */
export interface Connection {
  server: string;
  /** The namespace of the kubeconfig's context or of the pod's service account. */
  namespace: string;
  requestOptions(): Promise<https.RequestOptions>;
  shared: SharedConnections;
  /** Drops cached credentials, after the server has refused them. */
  forgetCredentials(): void;
  close(): void;
}

const CREDENTIALS_MAX_AGE_MS = 30_000;
const CLIENT_FALLBACK_SERVER = 'http://localhost:8080';

export async function connect(options: ConnectionOptions): Promise<Connection> {
  const { KubeConfig } = await import('./kubeconfig.ts');
  let config = load(new KubeConfig(), options);
  let rotating = await rotatingCredentials(config, options.kubeconfig);
  const server = config.getCurrentCluster()?.server ?? '';
  const Agent = server.startsWith('https') ? https.Agent : http.Agent;
  // Node keys an agent's sockets by their TLS settings, so one agent also serves a rotated certificate.
  const keptAlive = new Agent({ keepAlive: true, timeout: 60_000 });
  const shared = new SharedConnections((options) => options.agent === keptAlive);
  let cached: { at: number; options: Promise<https.RequestOptions> } | undefined;
  let stale = false;

  async function readCredentials(): Promise<https.RequestOptions> {
    if (stale) {
      const reloaded = load(new KubeConfig(), options);
      rotating = await rotatingCredentials(reloaded, options.kubeconfig);
      config = reloaded;
    }
    stale = false;
    const applied: https.RequestOptions = { headers: {}, ...(await rotating?.()) };
    await config.applyToHTTPSOptions(applied);
    return config.getCurrentCluster()?.proxyUrl ? applied : { ...applied, agent: keptAlive };
  }

  function forgetCredentials(): void {
    cached = undefined;
    stale = true;
  }

  return {
    server: server.replace(/\/$/, ''),
    namespace: config.getContextObject(config.getCurrentContext())?.namespace?.trim() || 'default',
    requestOptions() {
      if (!cached || Date.now() - cached.at > CREDENTIALS_MAX_AGE_MS) {
        cached = { at: Date.now(), options: readCredentials() };
        cached.options.catch(() => forgetCredentials());
      }
      return cached.options;
    },
    forgetCredentials,
    shared,
    close() {
      keptAlive.destroy();
      shared.close();
    },
  };
}

function load(config: KubeConfig, { kubeconfig, context }: ConnectionOptions): KubeConfig {
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault();
  } catch (cause) {
    // The parser's own message quotes the file, which holds credentials.
    const reason = (cause as NodeJS.ErrnoException).code ?? 'it is not a valid kubeconfig';
    const file = kubeconfig ?? process.env.KUBECONFIG ?? '~/.kube/config';
    throw new SparkdagError(`Cannot read ${file} (${reason}). Fix the file, or point KUBECONFIG at another.`);
  }
  if (context) config.setCurrentContext(context);
  const isFallback =
    config.getCurrentContext() === 'loaded-context' && config.getCurrentCluster()?.server === CLIENT_FALLBACK_SERVER;
  if (isFallback) {
    throw new SparkdagError(
      'No Kubernetes cluster is configured. Set KUBECONFIG, or start a local one with `sparkdag dev`.',
    );
  }
  if (!config.getCurrentCluster()) {
    const known = config.getContexts().map(({ name }) => name);
    throw new SparkdagError(
      `The kubeconfig has no context "${config.getCurrentContext() ?? ''}". Use one of: ${known.join(', ')}.`,
    );
  }
  return config;
}
