import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { prepareNamespace } from '../../src/sandbox/access.ts';
import { ensurePrograms } from '../../src/sandbox/programs.ts';
import { spawnTied, stopProcess } from '../../src/sandbox/server.ts';
import { shellWord } from '../../src/shell-word.ts';
import { contained } from '../contained.ts';
import { type Contender, IMAGE, MAIN, note, SPARK, SPOT, type Workload } from '../contender.ts';
import { until } from '../wait.ts';

const NAMESPACE = 'spark-submit';
/** Each JVM keeps more than one core busy while it starts, so more at once add nothing. */
const PARALLEL = availableParallelism();

/** What `spark-submit` needs to be told, here and under Airflow. */
export const submitConf = (namespace: string, shape: Workload['shape']): Record<string, string> => ({
  'spark.kubernetes.namespace': namespace,
  'spark.kubernetes.container.image': IMAGE,
  'spark.kubernetes.authenticate.driver.serviceAccountName': 'spark',
  ...Object.fromEntries(
    Object.entries(shape === 'spot' ? SPOT : {}).map(([key, value]) => [
      `spark.kubernetes.driver.node.selector.${key}`,
      value,
    ]),
  ),
});

function scriptOf(submit: string[], { shape, scripts }: Workload): string {
  const conf = {
    ...submitConf(NAMESPACE, shape),
    'spark.kubernetes.submission.waitAppCompletion': String(shape !== 'burst'),
  };
  const flags = Object.entries(conf).flatMap(([key, value]) => ['--conf', `${key}=${value}`]);
  const commands = scripts.map((args) => [...submit, ...flags, MAIN, ...args].map(shellWord).join(' '));
  // Its exit code is 0 however the driver ends, so a script has to read what it prints.
  if (shape === 'spot') return `for try in 1 2; do ${commands[0]} 2>&1 | grep 'phase: Succeeded' && break; done`;
  const parallel = { chain: 1, burst: PARALLEL, held: commands.length }[shape];
  return `printf '%s\\0' ${commands.map(shellWord).join(' ')} | xargs -0 -n 1 -P ${parallel} sh -c`;
}

export const sparkSubmit: Contender = {
  entrants: [
    {
      name: 'spark-submit',
      sizes: { memory: [1, 1], handoff: [3, 2], fanout: [2 * PARALLEL, PARALLEL], recovery: [1, 1] },
      settings: `${SPARK} from a shell script. In a fan-out, ${PARALLEL} at once that do not wait for their drivers.`,
    },
  ],

  // One shell outlives every run, so that the CPU time of the JVMs that it reaps can be read.
  async start({ kube, link, linkFile }) {
    const spark = (await ensurePrograms([SPARK], note))[SPARK];
    await prepareNamespace(kube, NAMESPACE);
    const env = { PATH: process.env.PATH, ...spark.env, KUBECONFIG: link.adminKubeconfig };
    const shell = spawnTied(await contained(['bash']), { env, stdio: ['pipe', 'pipe', 'inherit'] });
    const submit = [...spark.argv, '--master', `k8s://${kube.server}`, '--deploy-mode', 'cluster'];
    const log = join(dirname(linkFile), 'spark-submit.log');
    let output = '';
    let runs = 0;
    shell.stdout!.on('data', (chunk) => {
      output += chunk;
    });
    return {
      namespace: NAMESPACE,
      pids: () => [shell.pid!],
      stop: () => stopProcess(shell, 'SIGKILL'),
      async launch(workload) {
        const id = `run ${runs++}:`;
        shell.stdin!.write(`{ (${scriptOf(submit, workload)}) >>${shellWord(log)} 2>&1; echo "${id}$?"; } &\n`);
        return {
          async finished() {
            await until('spark-submit', () => output.includes(id));
            if (output.includes(`${id}0`)) return;
            throw new Error(`spark-submit failed:\n${(await readFile(log, 'utf8')).slice(-2000)}`);
          },
        };
      },
    };
  },
};
