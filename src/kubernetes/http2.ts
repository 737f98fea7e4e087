import http2, { type ClientHttp2Session } from 'node:http2';
import type { RequestOptions } from 'node:https';
import type { Readable } from 'node:stream';

/** Pings find a connection that has died in silence, and keep load balancers from closing a quiet one. */
const PING_EVERY_MS = 30_000;
/** The least that HTTP/2 recommends a server to allow. */
const STREAMS_PER_CONNECTION = 100;

interface Shared {
  session: ClientHttp2Session;
  /** A client certificate belongs to the connection, so a rotated one needs another. */
  certificate: string;
  streams: number;
}

/** HTTP/2 connections to one server. Each is closed with its last stream. */
export class SharedConnections {
  private readonly open = new Set<Shared>();

  /** `isDirect` says that no proxy is in the way. */
  constructor(private readonly isDirect: (options: RequestOptions) => boolean) {}

  /** The body of a successful answer. Otherwise undefined: HTTP/1.1 then either works or says what is wrong. */
  async get(url: URL, options: RequestOptions, timeoutMs: number, signal?: AbortSignal): Promise<Readable | undefined> {
    if (url.protocol !== 'https:' || options.auth || !this.isDirect(options)) return undefined;
    signal?.throwIfAborted();
    const shared = this.withRoom(url, options);
    const headers = { ...(options.headers as http2.OutgoingHttpHeaders), ':path': url.pathname + url.search };
    const stream = shared.session.request(headers, { signal });
    shared.streams++;
    // Its reader still gets an error that comes before the first read.
    stream.on('error', () => {});
    stream.once('close', () => {
      if (--shared.streams === 0) shared.session.destroy();
    });
    const timer = setTimeout(() => stream.destroy(), timeoutMs);
    const status = await new Promise((resolve) => {
      stream.once('response', (answer) => resolve(answer[':status'])).once('close', resolve);
    });
    clearTimeout(timer);
    if (status === 200) return stream;
    stream.destroy();
    return undefined;
  }

  close(): void {
    for (const { session } of this.open) session.destroy();
  }

  private withRoom(url: URL, { ca, cert, key, rejectUnauthorized, servername }: RequestOptions): Shared {
    const certificate = String(cert);
    for (const shared of this.open) {
      const { closed, destroyed, remoteSettings } = shared.session;
      if (closed || destroyed || shared.certificate !== certificate) continue;
      if (shared.streams < Math.min(STREAMS_PER_CONNECTION, remoteSettings.maxConcurrentStreams ?? Infinity))
        return shared;
    }
    // Node takes a setting that is present but undefined for one that was given.
    const tls = Object.entries({ ca, cert, key, rejectUnauthorized, servername }).filter(
      ([, value]) => value !== undefined,
    );
    const session = http2.connect(url.origin, Object.fromEntries(tls));
    const shared = { session, certificate, streams: 0 };
    let isAnswered = true;
    const pinger = setInterval(() => {
      if (!isAnswered || session.destroyed) return session.destroy();
      isAnswered = false;
      session.ping((error) => {
        isAnswered = !error;
      });
    }, PING_EVERY_MS).unref();
    // Its streams get the same error.
    session.on('error', () => {});
    session.once('close', () => {
      clearInterval(pinger);
      this.open.delete(shared);
    });
    this.open.add(shared);
    return shared;
  }
}
