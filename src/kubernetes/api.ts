import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, V1ListMeta } from '@kubernetes/client-node';
import { backoffMillis } from '../duration.ts';
import { messageOf, SparkdagError } from '../problems.ts';
import { type Connection, type ConnectionOptions, connect } from './connection.ts';

/** An answer other than success, or with status 0, no answer. */
export class KubeError extends SparkdagError {
  constructor(
    message: string,
    readonly status: number,
    /** The Status object's reason, such as `AlreadyExists`. */
    readonly reason = '',
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  /** True when the same request may succeed later with nothing changed on our side. */
  get isTransient(): boolean {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is KubeError =>
  error instanceof KubeError && statuses.includes(error.status);

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  signal?: AbortSignal | undefined;
  /** For `request`, the limit on each try. For `stream`, the longest silence. Default 15 s. */
  timeoutMs?: number;
  /** Default 4. */
  tries?: number;
}

export interface ObjectList<T> {
  items: T[];
  metadata: V1ListMeta;
}

const TIMEOUT_MS = 15_000;
const PAGE_SIZE = 250;
const LONGEST_RETRY_AFTER_MS = 30_000;

/**
 * Plain JSON requests to one API server. The generated client is not used: it opens a connection per call and drops
 * fields that it does not know from users' pod templates. Times therefore arrive as ISO strings, whatever its types say.
 */
export class KubeApi {
  private constructor(private readonly connection: Connection) {}

  static async connect(options: ConnectionOptions = {}): Promise<KubeApi> {
    return new KubeApi(await connect(options));
  }

  get server(): string {
    return this.connection.server;
  }

  get defaultNamespace(): string {
    return this.connection.namespace;
  }

  /** Retries transient errors, so a create whose first reply was lost can end in AlreadyExists. */
  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    for (let retry = 0; ; retry++) {
      try {
        const deadline = AbortSignal.timeout(options.timeoutMs ?? TIMEOUT_MS);
        const response = await this.send(method, path, options, deadline);
        const body = await text(response).catch((error: unknown) => {
          throw this.unreachable(error);
        });
        return (response.headers['content-type']?.includes('json') ? JSON.parse(body) : body) as T;
      } catch (error) {
        if (!(error instanceof KubeError && error.isTransient) || retry + 1 >= (options.tries ?? 4)) throw error;
        if ((error.retryAfterMs ?? 0) > LONGEST_RETRY_AFTER_MS) throw error;
        await sleep(error.retryAfterMs ?? backoffMillis(retry, 200, 5000, Math.random()), undefined, {
          signal: options.signal,
        });
      }
    }
  }

  /** A response to read as it arrives, such as a watch or a log. It is not retried. */
  stream(path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    return this.send('GET', path, options);
  }

  /**
   * Like `stream`, with a time limit only on the start of the answer. One that `isQuiet` shares an HTTP/2 connection
   * where it can, which takes far less memory than its own, and is slower for bulk.
   */
  async openEnded(path: string, options: RequestOptions & { isQuiet?: boolean | undefined }): Promise<Readable> {
    if (options.isQuiet) {
      const { url, credentials } = await this.prepare(path, options);
      const shared = await this.connection.shared.get(url, credentials, TIMEOUT_MS, options.signal);
      if (shared) return shared;
    }
    const response = await this.stream(path, options);
    response.socket.setTimeout(0);
    return response;
  }

  /** The object, or undefined when it does not exist. */
  get<T>(path: string, options?: RequestOptions): Promise<T | undefined> {
    return this.request<T>('GET', path, options).catch(unlessNotFound);
  }

  async list<T>(path: string, query: RequestOptions['query'] = {}, signal?: AbortSignal): Promise<ObjectList<T>> {
    const items: T[] = [];
    let metadata: V1ListMeta & { continue?: string } = {};
    do {
      const page = await this.request<ObjectList<T>>('GET', path, {
        query: { ...query, limit: PAGE_SIZE, continue: metadata.continue },
        signal,
      });
      items.push(...page.items);
      metadata = page.metadata;
    } while (metadata.continue);
    return { items, metadata };
  }

  create<T extends KubernetesObject>(collection: string, body: T, query?: RequestOptions['query']): Promise<T> {
    return this.request<T>('POST', collection, { body, query });
  }

  /** A merge patch, or a strategic one. With `metadata.uid` in it, it applies to that object alone. */
  patch<T>(path: string, body: object, kind: 'merge' | 'strategic-merge' = 'merge'): Promise<T> {
    return this.request<T>('PATCH', path, { body, contentType: `application/${kind}-patch+json` });
  }

  /** Deletes the object with this UID. One that is already gone or replaced counts as deleted. */
  async delete(path: string, uid: string | undefined, gracePeriodSeconds?: number): Promise<void> {
    try {
      await this.request('DELETE', path, { body: { preconditions: { uid }, gracePeriodSeconds } });
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }

  close(): void {
    this.connection.close();
  }

  private async prepare(path: string, options: RequestOptions) {
    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(options.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const credentials = await this.connection.requestOptions().catch((error: unknown) => {
      throw new KubeError(`Cannot get credentials for Kubernetes at ${this.server}: ${messageOf(error)}`, 0);
    });
    const headers = { ...credentials.headers, accept: 'application/json, */*', 'user-agent': 'sparkdag' };
    return { url, credentials: { ...credentials, headers } };
  }

  private async send(
    method: string,
    path: string,
    options: RequestOptions,
    deadline?: AbortSignal,
  ): Promise<IncomingMessage> {
    const { url, credentials } = await this.prepare(path, options);
    const body = options.body === undefined ? undefined : JSON.stringify(options.body);
    const headers = {
      ...credentials.headers,
      ...(body && {
        'content-type': options.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(body),
      }),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const transport = url.protocol === 'https:' ? https : http;
      const request = transport.request(url, { ...credentials, method, headers, signal: options.signal }, resolve);
      const giveUp = () => request.destroy(new Error('timed out'));
      request.setTimeout(options.timeoutMs ?? TIMEOUT_MS, giveUp);
      deadline?.addEventListener('abort', giveUp);
      request.on('close', () => deadline?.removeEventListener('abort', giveUp));
      request.on('error', (error) => reject(options.signal?.aborted ? error : this.unreachable(error)));
      request.end(body);
    });
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    if (status === 401) this.connection.forgetCredentials();
    throw await refusalOf(response);
  }

  private unreachable(error: unknown): KubeError {
    const cause = (error as NodeJS.ErrnoException).code ?? messageOf(error);
    return new KubeError(`Cannot reach Kubernetes at ${this.server} (${cause}). Check the cluster and KUBECONFIG.`, 0);
  }
}

async function refusalOf(response: IncomingMessage): Promise<KubeError> {
  const body = await text(response).catch(() => '');
  const retryAfter = Number(response.headers['retry-after']);
  let status: { message?: string; reason?: string } = {};
  try {
    status = JSON.parse(body) ?? {};
  } catch {
    // An overloaded server and a proxy answer in plain text.
  }
  const message = status.message ?? `Kubernetes answered ${response.statusCode}: ${body.trim().slice(0, 200)}`;
  return new KubeError(
    message,
    response.statusCode ?? 0,
    status.reason,
    retryAfter >= 0 ? retryAfter * 1000 : undefined,
  );
}

function unlessNotFound(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
}

/** The path of a core collection such as `pods`, or of one object in it. */
export const corePath = (namespace: string, collection: string, name?: string): string =>
  `/api/v1/namespaces/${encodeURIComponent(namespace)}/${collection}${name ? `/${encodeURIComponent(name)}` : ''}`;

/** Where to create a manifest, from its `apiVersion`, `kind` and namespace. */
export function collectionPath({ apiVersion = 'v1', kind = '', metadata }: KubernetesObject): string {
  const group = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
  return `${group}${metadata?.namespace ? `/namespaces/${metadata.namespace}` : ''}/${plural}`;
}
