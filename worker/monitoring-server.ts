import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { messageOf, SparkdagError } from '../src/problems.ts';
import { scrape } from './metrics.ts';

export interface MonitoringOptions {
  /** `host:port`, such as `0.0.0.0:9464` or `[::]:9464`. */
  listen: string;
  isReady: () => boolean;
}

/** Serves `/metrics`, `/healthz` (the process answers) and `/readyz` (it takes work). */
export async function startMonitoringServer({
  listen,
  isReady,
}: MonitoringOptions): Promise<{ close(): Promise<void> }> {
  const [, bracketed, host = bracketed, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(listen) ?? [];
  if (!host || Number(port) > 65_535) {
    throw new SparkdagError(`Cannot listen on "${listen}". Write host:port, such as 127.0.0.1:9464 or 0.0.0.0:9464.`);
  }
  const server = createServer((request, response) => {
    const [path] = (request.url ?? '').split('?');
    if (path === '/healthz') reply(response, 200, 'ok\n');
    else if (path === '/readyz') isReady() ? reply(response, 200, 'ready\n') : reply(response, 503, 'not ready\n');
    else if (path !== '/metrics') reply(response, 404, 'Try /metrics, /healthz or /readyz.\n');
    else {
      scrape(isReady()).then(
        ({ text, contentType }) => reply(response, 200, text, contentType),
        (error: unknown) => reply(response, 500, `${messageOf(error)}\n`),
      );
    }
  });
  await once(server.listen(Number(port), host), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    throw new SparkdagError(`Cannot listen on ${listen} (${code}). Choose another address with --listen.`);
  });
  return {
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}

function reply(response: ServerResponse, status: number, text: string, contentType = 'text/plain'): void {
  response.writeHead(status, { 'content-type': contentType }).end(text);
}
