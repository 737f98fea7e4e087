import { copyFile, mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { prepareNamespace } from '../../../src/sandbox/access.ts';
import { type Contender, type Entrant, IMAGE, MAIN, SPOT } from '../../contender.ts';
import { until } from '../../wait.ts';
import { submitConf } from '../spark-submit.ts';
import { startAirflow } from './servers.ts';

type Operator = 'spark-on-k8s' | 'pod' | 'spark-submit';
type Variant = Entrant & { operator: Operator; deferred: boolean };

const NAMESPACE = 'airflow';

const OPERATORS: Record<Operator, string> = {
  'spark-on-k8s': 'SparkOnK8SOperator, which imports on Airflow 3 only once `airflow.utils.template` is put back',
  pod: 'KubernetesPodOperator, which creates no Service and no conf',
  'spark-submit': 'SparkSubmitOperator',
};

const TUNED = {
  AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: '0.05',
  AIRFLOW__SCHEDULER__MAX_TIS_PER_QUERY: '0',
  AIRFLOW__CORE__PARALLELISM: String(4 * availableParallelism()),
  AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG: '1000',
  AIRFLOW__CORE__LAZY_LOAD_PLUGINS: 'False',
  AIRFLOW__CORE__LAZY_DISCOVER_PROVIDERS: 'False',
  AIRFLOW__DATABASE__SQL_ALCHEMY_POOL_PRE_PING: 'False',
};

const PROFILES = {
  default: 'default settings',
  tuned: `polls every 0.1 s where it can, operators preloaded by a plugin, ${Object.entries(TUNED)
    .map(([name, value]) => `${name.split('__').at(-1)?.toLowerCase()}=${value}`)
    .join(', ')}`,
  deferred: 'as tuned, but deferred to a triggerer that polls at the default interval',
};

const variant = (operator: Operator, profile: keyof typeof PROFILES, sizes: Entrant['sizes']): Variant => ({
  name: `airflow-${operator}-${profile}`,
  settings: `${OPERATORS[operator]}; ${PROFILES[profile]}.`,
  deferred: profile === 'deferred',
  operator,
  sizes,
});

async function lastError(home: string): Promise<string | undefined> {
  const lines = (await readFile(join(home, 'scheduler.log'), 'utf8')).split('\n');
  return lines.findLast((line) => line.includes('[error'))?.slice(0, 1000);
}

/** One Airflow installation, which its variants take turns on. */
function airflow(entrants: Variant[], tuned: boolean): Contender {
  return {
    entrants,
    async start(sandbox, workloads) {
      const home = await mkdtemp(join(dirname(sandbox.linkFile), 'airflow-'));
      await Promise.all(['dags', 'lib', 'plugins'].map((folder) => mkdir(join(home, folder))));
      await copyFile(new URL('dags.py', import.meta.url), join(home, 'lib/dags.py'));
      if (tuned) await copyFile(new URL('preload.py', import.meta.url), join(home, 'plugins/preload.py'));
      // A file each, because every task parses its DAG's file again.
      for (const workload of workloads) {
        const { operator, deferred } = entrants.find(({ name }) => name === workload.entrant)!;
        const spec = JSON.stringify({
          ...{ ...workload, operator, deferred, tuned, image: IMAGE, main: MAIN, namespace: NAMESPACE },
          nodeSelector: workload.shape === 'spot' ? SPOT : {},
          conf: submitConf(NAMESPACE, workload.shape),
        });
        const code = `# An Airflow DAG\nimport json, dags\ndag = dags.build(json.loads(${JSON.stringify(spec)}))\n`;
        await writeFile(join(home, 'dags', `${workload.name}.py`), code);
      }
      await prepareNamespace(sandbox.kube, NAMESPACE);
      const hasTriggerer = entrants.some(({ deferred }) => deferred);
      const { api, pids, stop } = await startAirflow(sandbox, home, tuned ? TUNED : {}, hasTriggerer);
      let runs = 0;
      return {
        namespace: NAMESPACE,
        pids,
        stop,
        async launch({ name, scripts }) {
          const path = `/api/v2/dags/${name}/dagRuns`;
          const id = `r${runs++}`;
          await api(path, { dag_run_id: id, logical_date: null });
          async function hasSucceeded(): Promise<boolean> {
            const { state } = await api(`${path}/${id}`);
            if (state === 'failed') throw new Error(`Airflow's run of ${name} failed: ${await lastError(home)}`);
            return state === 'success';
          }
          const isDeferred = async () =>
            (await api(`${path}/${id}/taskInstances?state=deferred&limit=1`)).total_entries === scripts.length;
          return {
            finished: () => until(`Airflow's run of ${name}`, hasSucceeded, 250),
            ...(hasTriggerer && { settled: () => until(`${name} to be deferred`, isDeferred, 500) }),
          };
        },
      };
    },
  };
}

const MANY: Entrant['sizes'] = { handoff: [12, 5], fanout: [64, 16], recovery: [1, 1] };
const FEW: Entrant['sizes'] = { handoff: [3, 2], fanout: [4, 2] };

export const airflowTuned = airflow(
  [variant('spark-on-k8s', 'tuned', MANY), variant('pod', 'tuned', MANY), variant('spark-submit', 'tuned', FEW)],
  true,
);

/** Apart from the rest, so that an idle triggerer's CPU is charged to no other variant. */
export const airflowDeferred = airflow(
  [variant('spark-on-k8s', 'deferred', { memory: [24, 8] }), variant('pod', 'deferred', { memory: [100, 8] })],
  true,
);

export const airflowDefault = airflow(
  [
    variant('pod', 'default', FEW),
    variant('spark-on-k8s', 'default', { handoff: [2, 2], fanout: [8, 2] }),
    variant('spark-submit', 'default', FEW),
  ],
  false,
);
