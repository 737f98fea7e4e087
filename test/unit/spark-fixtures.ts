import { parse as parseProperties } from 'dot-properties';
import { parse as parseYaml } from 'yaml';
import { SparkdagError } from '../../src/problems.ts';
import type { AttemptContext, Manifests } from '../../src/spark/attempt.ts';
import { type SparkOptions, type SpotNodes, sparkOptionsSchema } from '../../src/spark/options.ts';
import { renderSparkJob } from '../../src/spark/render.ts';

export const APP_ID = `spark-${'0123456789abcdef'.repeat(2)}`;
export const BASE: SparkOptions = { image: 'spark:3.5.5', main: 'local:///job.py' };

export const filesReader = (files: Record<string, string | Buffer>) => (path: string) => {
  if (!(path in files)) throw new SparkdagError(`Cannot read ${path}.`);
  return Buffer.from(files[path]!);
};

export const attempt = (changes: Partial<AttemptContext> = {}): AttemptContext => ({
  name: 'orders.extract',
  podName: 'orders-extract-0a1b2c',
  appId: APP_ID,
  namespace: 'etl',
  labels: { 'sparkdag.io/dag': 'orders' },
  annotations: { 'sparkdag.io/workflow-id': 'orders-1' },
  adjustments: {},
  repeatable: true,
  readFile: filesReader({}),
  ...changes,
});

/** What the kubelet does to arguments and variables. */
const expand = (text: string, variables: Map<string, string>) =>
  text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name) => (whole === '$$' ? '$' : (variables.get(name) ?? whole)));

/** A container as its process sees it. A Secret that is not among the companions reads as `<name/key>`. */
export function started(container: any, { companions }: Manifests) {
  const variables = new Map<string, string>();
  for (const { name, value, valueFrom } of container.env ?? []) {
    const reference = valueFrom?.secretKeyRef;
    const data = (companions.find(({ metadata }) => metadata!.name === reference?.name) as any)?.data;
    const secret = data
      ? Buffer.from(data[reference.key], 'base64').toString()
      : `<${reference?.name}/${reference?.key}>`;
    variables.set(name, reference ? secret : expand(value ?? '', variables));
  }
  const argv: string[] = [...(container.command ?? []), ...(container.args ?? [])].map((word) =>
    expand(word, variables),
  );
  return { env: Object.fromEntries(variables), argv };
}

/** Renders the levels over a minimal job, and reads the result as the kubelet and Spark would. */
export function render(levels: SparkOptions | SparkOptions[], changes?: Partial<AttemptContext>, spot?: SpotNodes) {
  const parsed = [BASE, levels].flat().map((level) => sparkOptionsSchema.parse(level));
  const manifests = renderSparkJob(parsed, attempt(changes), spot);
  const { pod, companions } = manifests as any;
  const file = (key: string) => companions.find(({ data }: any) => data?.[key])?.data[key];
  const properties = parseProperties(file('spark.properties')) as Record<string, string>;
  const template = parseYaml(file('podspec-configmap-key') ?? '');
  const main = pod.spec.containers.at(-1);
  const driver = started(main, manifests);

  const isTrimmed = '[\\x00-\\x09\\x0b\\x0c\\x0e-\\x20]+';
  const trim = (value: string) => value.replace(new RegExp(`^${isTrimmed}|${isTrimmed}$`, 'g'), '');
  const conf = Object.fromEntries(Object.entries(properties).map(([key, value]) => [key, trim(value)]));
  const words = driver.argv.slice(3);
  while (words[0] === '--conf') {
    const setting = words.splice(0, 2)[1]!;
    conf[setting.slice(0, setting.indexOf('='))] = setting.slice(setting.indexOf('=') + 1);
  }

  const under = (prefix: string) =>
    Object.entries(conf).flatMap(([key, value]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : []));
  const executorEnv = [
    ...(template?.spec.containers[0].env ?? []),
    ...under('spark.executorEnv.').map(([name, value]) => ({ name, value })),
    ...under('spark.kubernetes.executor.secretKeyRef.').map(([name, value]) => {
      const [secret, key] = value!.split(':');
      return { name, valueFrom: { secretKeyRef: { name: secret, key } } };
    }),
  ];
  return {
    manifests,
    pod,
    main,
    template,
    conf,
    args: words.slice(3),
    env: driver.env,
    executorEnv: started({ env: executorEnv }, manifests).env,
    companion: (kind: string) => companions.find((object: any) => object.kind === kind),
    /** Everything but the Secrets. */
    inTheOpen: JSON.stringify([pod, ...companions.filter(({ kind }: any) => kind !== 'Secret')]),
  };
}
