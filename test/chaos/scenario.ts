export const PLANTED = { declared: 'planted-declared-3f9a1c', literal: 'planted-literal-77b2e0' };
export const POOL_SLOTS = 12;
const ITEMS = ['x', 'y'];

/** Each unit of work, with those that must have finished before it starts. */
export const UNITS: Record<string, string[]> = {
  extract: [],
  pooled: ['extract'],
  ...Object.fromEntries(ITEMS.map((item) => [`fan-${item}`, ['extract']])),
  publish: ['pooled', ...ITEMS.map((item) => `fan-${item}`)],
};

/** What one run's containers do. */
export interface Params {
  millis: number;
  /** They exit 0 on SIGTERM, with their work undone. */
  traps: boolean;
  /** This unit fails once. */
  flaky: string;
  /** This unit fails until a person fixes it. */
  broken: string;
}

/** The config at one deploy. Each unit of each date writes a ledger of its own, so the judge needs no label of ours. */
export const configAt = (version: number) => `
const file = (run, name) => import.meta.dirname + '/ledgers/' + run.date + '.' + name;
const job = (unitOf, ...words) => ({
  args(run) {
    const unit = unitOf(run);
    const { millis, traps, flaky, broken } = run.params;
    return [
      'ledger=' + file(run, unit + '.jsonl'), 'on-term=' + (traps ? 0 : 143), 'log-env=LAKE_KEY', 'log-env=DB_PASSWORD', ...words, 'sleep=' + millis + 'ms', 'wait-for=' + file(run, unit + '.free'),
      ...(flaky === unit ? ['fail-first=1:' + file(run, 'count')] : []),
      ...(broken === unit ? ['exit-unless=' + file(run, 'fixed')] : []),
    ];
  },
});
const nightly = defineDag(
  {
    name: 'nightly',
    maxActiveRuns: 100,
    params: z.object({ millis: z.number(), traps: z.boolean(), flaky: z.string(), broken: z.string() }),
    defaults: {
      image: 'scripted:${version}',
      env: { LAKE_KEY: secret('lake', 'key'), DB_PASSWORD: '${PLANTED.literal}' },
      tolerations: ['unreachable', 'not-ready'].map((state) => ({ key: 'node.kubernetes.io/' + state, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 1 })),
      restart: { maxFailures: 2, maxPreemptions: 100, backoff: { max: '1s' } },
    },
  },
  (dag) => {
    const extract = dag.spark('extract', job(() => 'extract', 'executors=1'));
    const pooled = dag.spark('pooled', { after: [extract], pool: { name: 'shared', slots: 2 }, ...job(() => 'pooled') });
    const fan = dag.spark('fan', { after: [extract], forEach: () => ${JSON.stringify(ITEMS)}, ...job((run) => 'fan-' + run.item) });
    dag.spark('publish', { after: [pooled, fan], ...job(() => 'publish') });
    for (let deploy = 1; deploy < ${version}; deploy++) dag.task('added by deploy ' + deploy, { after: [extract], run: () => {} });
  },
);
export default defineConfig({ ...base, pools: { shared: ${POOL_SLOTS} }, keep: { failedPods: '2s' }, dags: [nightly] });
`;
