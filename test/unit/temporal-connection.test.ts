import { once } from 'node:events';
import { createServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { connectTemporal } from '../../src/temporal/connection.ts';

const [UNIMPLEMENTED, RESOURCE_EXHAUSTED] = [12, 8];

it('fails a request, and not the process, when its retry comes after the connection has closed', async () => {
  const busy = createServer().on('stream', (stream, headers) => {
    const status = headers[':path']!.endsWith('GetSystemInfo') ? UNIMPLEMENTED : RESOURCE_EXHAUSTED;
    stream.on('error', () => {});
    stream.respond({ 'content-type': 'application/grpc', 'grpc-status': status }, { endStream: true });
  });
  await once(busy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void busy.close());
  const temporalAddress = `127.0.0.1:${(busy.address() as AddressInfo).port}`;
  const client = await connectTemporal({ temporalAddress } as any);

  const asked = once(busy, 'stream');
  const request = client.workflowService.describeNamespace({ namespace: 'default' }).catch((error) => error);
  await asked;
  await client.connection.close();
  expect((await request).details).toContain('Channel has been shut down');
});
