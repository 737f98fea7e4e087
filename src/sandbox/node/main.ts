import { parseArgs } from 'node:util';
import { KubeApi } from '../../kubernetes/api.ts';
import { startAgent } from './agent.ts';
import { warn } from './uplink.ts';

const { values } = parseArgs({
  options: {
    kubeconfig: { type: 'string' },
    dir: { type: 'string' },
    'cert-dir': { type: 'string' },
    mount: { type: 'string', multiple: true },
  },
});
const { kubeconfig, dir, 'cert-dir': certDir, mount: mounts = [] } = values;
if (!kubeconfig || !dir || !certDir) {
  console.error('Usage: main.js --kubeconfig FILE --dir DIR --cert-dir DIR [--mount DIR]...');
  process.exit(2);
}

// Standard input closes however the parent ends, so the agent cannot outlive it.
process.stdin.on('end', () => process.exit()).resume();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());
// One pod's trouble must not take every node down.
process.on('unhandledRejection', warn);

process.on('exit', await startAgent({ api: await KubeApi.connect({ kubeconfig }), dir, certDir, mounts }));
console.log('ready');
