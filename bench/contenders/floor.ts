import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { prepareNamespace } from '../../src/sandbox/access.ts';
import { spawnTied, stopProcess } from '../../src/sandbox/server.ts';
import type { Contender } from '../contender.ts';
import { until } from '../wait.ts';

const NAMESPACE = 'floor';
const PROGRAM = fileURLToPath(new URL('floor-process.ts', import.meta.url));

export const floor: Contender = {
  entrants: [
    {
      name: 'floor',
      sizes: { memory: [100, 10], handoff: [6, 4], fanout: [200, 40], recovery: [1, 1] },
      settings: 'A Pod, a ConfigMap and a Service over kept-alive connections, and a watch. It records nothing.',
    },
  ],

  // In a process of its own, so that its CPU and memory can be told from the observer's.
  async start({ kube, link }) {
    await prepareNamespace(kube, NAMESPACE);
    const argv = [process.execPath, '--import', 'tsx', PROGRAM, link.adminKubeconfig, NAMESPACE];
    const child = spawnTied(argv, { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
    await once(child, 'message', { signal: AbortSignal.timeout(120_000) });
    const done = new Set<unknown>();
    child.on('message', (id) => done.add(id));
    let runs = 0;
    return {
      namespace: NAMESPACE,
      pids: () => [child.pid!],
      stop: () => stopProcess(child, 'SIGKILL'),
      async launch(workload) {
        const id = `r${runs++}`;
        child.send({ id, workload });
        return { finished: () => until('the floor', () => done.has(id)) };
      },
    };
  },
};
