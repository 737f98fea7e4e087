import { once } from 'node:events';
import { rename, writeFile } from 'node:fs/promises';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { connect } from '../../src/kubernetes/connection.ts';

export interface Exchange {
  worker: number;
  request: IncomingMessage;
  response: ServerResponse;
  body: Buffer;
  isWatch: boolean;
  isPodCreate: boolean;
  /** Sends the request to the API server, and returns its answer. It may be called more than once. */
  forward(): Promise<IncomingMessage>;
}

/** Returns true when it has taken the exchange over. */
type Interceptor = (exchange: Exchange) => boolean;

/** Stands between the workers and the API server, on loopback. Each worker has its own kubeconfig, so it can be told apart. */
export async function startProxy(upstreamKubeconfig: string, kubeconfigs: string[]) {
  const upstream = await connect({ kubeconfig: upstreamKubeconfig });
  const interceptors = new Set<Interceptor>();
  const watches = new Map<Exchange, IncomingMessage>();
  let tokenVersion = 0;
  let refusedTokens = 0;

  async function pass(exchange: Exchange): Promise<void> {
    const answer = await exchange.forward();
    const { response } = exchange;
    if (response.destroyed) return void answer.destroy();
    response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
    if (exchange.isWatch) watches.set(exchange, answer);
    answer
      .on('error', () => (watches.has(exchange) || !exchange.isWatch ? response.destroy() : undefined))
      .pipe(response);
    response.on('close', () => {
      watches.delete(exchange);
      if (!answer.complete) answer.destroy();
    });
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await buffer(request);
    const [worker, version] = (request.headers.authorization?.split(' ')[1] ?? '').split('.').map(Number);
    if (version !== tokenVersion) {
      refusedTokens++;
      return void response.writeHead(401).end('{"message":"Unauthorized"}');
    }
    const { method, url = '' } = request;
    const forward = async () => {
      const options = await upstream.requestOptions();
      const { authorization: _, host: __, ...own } = request.headers;
      const sent = https.request(upstream.server + url, {
        ...options,
        method,
        headers: { ...own, ...options.headers },
      });
      const [answer] = await once(sent.on('error', () => {}).end(body), 'response');
      return answer as IncomingMessage;
    };
    const exchange = {
      worker,
      request,
      response,
      body,
      forward,
      isWatch: url.includes('watch=true'),
      isPodCreate: method === 'POST' && url.endsWith('/pods'),
    };
    if (![...interceptors].some((intercept) => intercept(exchange))) await pass(exchange);
  }

  const server = http.createServer(
    (request, response) => void handle(request, response).catch(() => response.destroy()),
  );
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  async function issueTokens(): Promise<void> {
    const cluster = {
      server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      'insecure-skip-tls-verify': true,
    };
    for (const [worker, file] of kubeconfigs.entries()) {
      const users = [{ name: 'u', user: { token: `${worker}.${tokenVersion + 1}` } }];
      const config = {
        clusters: [{ name: 'c', cluster }],
        users,
        contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
        'current-context': 'c',
      };
      await writeFile(`${file}.new`, JSON.stringify(config), { mode: 0o600 });
      await rename(`${file}.new`, file);
    }
    tokenVersion++;
  }
  await issueTokens();

  return {
    /** Replaces the workers' tokens, and refuses the old ones from now on. */
    issueTokens,
    refusedTokens: () => refusedTokens,
    pass: (exchange: Exchange) => pass(exchange).catch(() => exchange.response.destroy()),
    /** Returns the function that takes the interceptor away. */
    intercept(interceptor: Interceptor) {
      interceptors.add(interceptor);
      return () => interceptors.delete(interceptor);
    },
    /** Cuts every open watch off from the API server, and returns the workers' ends, which stay open. */
    detachWatches(): ServerResponse[] {
      return [...watches].map(([exchange, answer]) => {
        watches.delete(exchange);
        answer.unpipe().destroy();
        return exchange.response;
      });
    },
    close() {
      server.close().closeAllConnections();
      upstream.close();
    },
  };
}
