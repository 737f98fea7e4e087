import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';

const source = (path: string) => JSON.stringify(new URL(`../../${path}`, import.meta.url));

/** What a script prints, in a process of its own. */
function evaluate(script: string) {
  const { stdout, stderr } = spawnSync(process.execPath, ['--expose-gc', '--input-type=module', '--eval', script], {
    encoding: 'utf8',
  });
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

it('gives back freed pages that lie between live ones, and prints no warning', () => {
  const freedBytes = evaluate(`
    import { mallocTrim } from ${source('worker/malloc-trim.ts')};
    const buffers = Array.from({ length: 2000 }, () => Buffer.alloc(60_000, 1));
    for (const index of buffers.keys()) if (index % 10 < 9) buffers[index] = undefined;
    gc();
    gc();
    const before = process.memoryUsage.rss();
    mallocTrim()();
    console.log(buffers.length && before - process.memoryUsage.rss());`);
  expect(freedBytes).toBeGreaterThan(50e6);
});

it("reads a kubeconfig without the generated API classes, which a user's own code can still load", () => {
  const facts = evaluate(`
    import { registerHooks } from 'node:module';
    let apis = 0;
    registerHooks({ load: (url, context, next) => ((apis += /gen.apis.*Api.js$/.test(url)), next(url, context)) });
    const { KubeConfig } = await import(${source('src/kubernetes/kubeconfig.ts')});
    const config = new KubeConfig();
    config.loadFromClusterAndUser({ name: 'local', server: 'https://127.0.0.1:1' }, { name: 'me' });
    const loadedForUs = apis;
    const { CoreV1Api } = await import('@kubernetes/client-node');
    console.log(JSON.stringify([loadedForUs, apis > 0, config.makeApiClient(CoreV1Api) instanceof CoreV1Api]));`);
  expect(facts).toEqual([0, true, true]);
});
