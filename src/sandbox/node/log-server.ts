import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { TLSSocket } from 'node:tls';
import type { ContainerLog, LogQuery } from './container-log.ts';
import { HOST_IP } from './pod-status.ts';

export type LogLookup = ContainerLog | { status: number; message: string } | 'unreachable';
type FindLog = (namespace: string, pod: string, container: string) => LogLookup;

function queryOf(parameters: URLSearchParams): LogQuery {
  const number = (name: string) => (parameters.has(name) ? Number(parameters.get(name)) : undefined);
  const sinceSeconds = number('sinceSeconds');
  return {
    follow: parameters.get('follow') === 'true',
    timestamps: parameters.get('timestamps') === 'true',
    tailLines: number('tailLines'),
    limitBytes: number('limitBytes'),
    since: sinceSeconds ? Date.now() - sinceSeconds * 1000 : Date.parse(parameters.get('sinceTime') ?? ''),
  };
}

async function answer(request: IncomingMessage, response: ServerResponse, find: FindLog): Promise<void> {
  const url = new URL(request.url ?? '', 'https://node');
  const [, route, namespace = '', pod = '', container = ''] = url.pathname.split('/');
  const log =
    route === 'containerLogs'
      ? find(namespace, pod, container)
      : { status: 404, message: 'The sandbox serves only container logs.' };
  if (log === 'unreachable') return void response.destroy();
  if ('status' in log) return void response.writeHead(log.status).end(log.message);
  const left = new AbortController();
  response.on('close', () => left.abort());
  response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
  await pipeline(log.read(queryOf(url.searchParams), left.signal), response);
}

/** Serves the kubelet's log endpoint and returns its port. Other users of the machine are refused. */
export async function serveLogs(certDir: string, find: FindLog): Promise<number> {
  const cert = readFileSync(join(certDir, 'apiserver.crt'));
  const key = readFileSync(join(certDir, 'apiserver.key'));
  const { fingerprint256 } = new X509Certificate(cert);
  // That certificate is not marked for client use, so it is pinned and not verified through its chain.
  const server = createServer({ cert, key, requestCert: true, rejectUnauthorized: false }, (request, response) => {
    const socket = request.socket as TLSSocket;
    if (socket.getPeerCertificate().fingerprint256 !== fingerprint256) {
      response.writeHead(401).end('Unauthorized');
    } else {
      answer(request, response, find).catch(() => response.destroy());
    }
  });
  // The API server closes idle connections; closing them here would race with its next request.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, HOST_IP), 'listening');
  return (server.address() as AddressInfo).port;
}
