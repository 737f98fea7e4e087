import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer, type SecureServerOptions } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { createProject } from '../support/bed.ts';
import { expectSuccess, run } from './tools.ts';

const SERVER_NAME = 'temporal.test';
const project = await createProject(`export default defineConfig({
  ...base,
  dags: [defineDag({ name: 'over-tls' }, (dag) => dag.spark('only', {}))],
});`);
afterAll(() => project.close());

const file = (name: string) => join(project.dir, name);
const certify = (name: string, ...more: string[]) =>
  run([
    ...'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'.split(' '),
    ...['-subj', `/CN=${name}`, '-keyout', file(`${name}.key`), '-out', file(`${name}.crt`), ...more],
  ]);
const signed = ['-CA', file('ca.crt'), '-CAkey', file('ca.key'), '-addext', 'basicConstraints=CA:FALSE'];
await certify('ca');
await certify('server', ...signed, '-addext', `subjectAltName=DNS:${SERVER_NAME}`);
await certify('client', ...signed);

/** Ends TLS on loopback and passes each call on to Temporal, if it bears `apiKey`. Returns the variables that reach it. */
async function terminator(options: SecureServerOptions, apiKey?: string) {
  const upstream = connect(`http://${project.link.temporalAddress}`);
  const identity = { key: readFileSync(file('server.key')), cert: readFileSync(file('server.crt')) };
  const server = createSecureServer({ ...identity, ...options }).on('stream', (stream, headers) => {
    if (apiKey && headers.authorization !== `Bearer ${apiKey}`) {
      const refusal = { 'content-type': 'application/grpc', 'grpc-status': 16, 'grpc-message': 'wrong API key' };
      return stream.on('error', () => {}).respond(refusal, { endStream: true });
    }
    const call = upstream.request({ ...headers, ':scheme': 'http', authorization: undefined });
    const trailers = {};
    call.on('trailers', (received) => Object.assign(trailers, received)).on('error', () => stream.close());
    call.on('response', (answer) => {
      if (stream.destroyed) return;
      const isWhole = 'grpc-status' in answer;
      stream.respond(answer, { endStream: isWhole, waitForTrailers: !isWhole });
      if (!isWhole) call.pipe(stream);
    });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers));
    stream.on('error', () => {}).on('close', () => call.close(8));
    stream.pipe(call);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    upstream.destroy();
    server.close();
  });
  return {
    SPARKDAG_SANDBOX: undefined,
    TEMPORAL_ADDRESS: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    TEMPORAL_TLS: 'true',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('ca.crt'),
    TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
  };
}

async function expectRun(env: object, date: string) {
  const worker = await project.startWorker({ env: { ...env } });
  expectSuccess(await project.cli(['run', 'over-tls', '--date', date, '--wait'], { env: { ...env } }));
  expect(await worker.stop()).toBe(0);
  return worker.output();
}

test('the worker and the CLI reach Temporal over mTLS, and not without their certificate', async () => {
  const env = await terminator({ ca: readFileSync(file('ca.crt')), requestCert: true, rejectUnauthorized: true });
  const client = {
    TEMPORAL_TLS_CLIENT_CERT_PATH: file('client.crt'),
    TEMPORAL_TLS_CLIENT_KEY_PATH: file('client.key'),
  };
  await expectRun({ ...env, ...client }, '2026-01-01');
  expect(await project.cli(['status'], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Cannot reach Temporal'),
  });
});

test('they reach it with an API key, which is never printed', async () => {
  const key = 'planted-api-key';
  const env = await terminator({}, key);
  expect(await expectRun({ ...env, TEMPORAL_API_KEY: key }, '2026-01-02')).not.toContain(key);
  const refused = await project.cli(['status'], { env: { ...env, TEMPORAL_API_KEY: `not-${key}` } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('wrong API key') });
  expect(refused.stderr).not.toContain(key);
});
