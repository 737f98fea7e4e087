import type { Conf } from '../conf.ts';
import type { Draft, Step } from '../draft.ts';
import { isAtLeast, type Job } from '../job.ts';
import { ENV_PREFIX, IMAGE_ZONE, K8S, ROLES, type Role } from '../keys.ts';
import { memoryOf } from '../memory.ts';

const GPU_DISCOVERY_SCRIPT = '/opt/spark/examples/src/main/scripts/getGpusResources.sh';

export const cpuRequestOf = (conf: Conf, role: Role): string =>
  conf.text(`${K8S}.${role}.request.cores`) ?? conf.text(`spark.${role}.cores`) ?? '1';

export const uiPortOf = (conf: Conf): number => conf.number('spark.ui.port') ?? 4040;

/** The settings that follow from typed fields. Whatever the user wrote for the same keys stays. */
export function addImpliedSettings({ options, fields }: Job, conf: Conf): void {
  for (const role of ROLES) {
    if (options.guaranteed) conf.setDefaults({ [`${K8S}.${role}.limit.cores`]: cpuRequestOf(conf, role) });
    if (!options[role]?.gpus) continue;
    conf.setDefaults({
      [`spark.${role}.resource.gpu.vendor`]: 'nvidia.com',
      [`spark.${role}.resource.gpu.discoveryScript`]: GPU_DISCOVERY_SCRIPT,
    });
  }
  // The official image's user has no home folder, where Ivy would keep its cache.
  if (fields.has('spark.jars.packages')) conf.setDefaults({ 'spark.jars.ivy': '/tmp/.ivy2' });
  if (options.eventLog) {
    conf.setDefaults({
      'spark.eventLog.logStageExecutorMetrics': true,
      'spark.executor.processTreeMetrics.enabled': true,
      'spark.executor.metrics.pollingInterval': '2s',
    });
  }
  if (options.prometheus) {
    conf.setDefaults({
      'spark.ui.prometheus.enabled': true,
      'spark.metrics.conf.*.sink.prometheusServlet.class': 'org.apache.spark.metrics.sink.PrometheusServlet',
      'spark.metrics.conf.*.sink.prometheusServlet.path': '/metrics/prometheus',
      [`${K8S}.driver.annotation.prometheus.io/scrape`]: true,
      [`${K8S}.driver.annotation.prometheus.io/port`]: uiPortOf(conf),
      [`${K8S}.driver.annotation.prometheus.io/path`]: '/metrics/executors/prometheus/',
    });
  }
  if (options.uiIngress) conf.setDefaults({ 'spark.ui.killEnabled': false });
}

export const impliedSettings: Step = ({ job, conf }) => addImpliedSettings(job, conf);

export function timeZone(draft: Draft): void {
  const zone = draft.job.options.timeZone ?? draft.attempt.timeZone;
  if (zone === IMAGE_ZONE) return;
  draft.conf.setDefaults({ 'spark.sql.session.timeZone': zone });
  for (const role of ROLES) {
    const isInTemplate = draft[role].main.env?.some(({ name }) => name === 'TZ');
    if (!isInTemplate) draft.conf.setDefaults({ [`${ENV_PREFIX[role]}TZ`]: zone });
  }
}

/** A JVM stays up while any thread does, even after main has ended or the heap has run out. */
export const exitWhenDone: Step = ({ job, conf, executor }) => {
  const key = 'spark.driver.defaultJavaOptions';
  const options = conf.get(key) ?? '';
  if (typeof options === 'string' && !conf.unset.has(key))
    conf.set(key, `-XX:+ExitOnOutOfMemoryError ${options}`.trim());
  if (isAtLeast(job, 4, 1)) conf.setDefaults({ 'spark.submit.callSystemExitOnMainExit': true });
  // Otherwise Spark 3 takes an executor for alive while its sidecar is.
  if (job.options.executor?.sidecars && executor.spec.containers.length > 0) {
    conf.setDefaults({ [`${K8S}.executor.checkAllContainers`]: true });
  }
};

export const moreMemory: Step = ({ job, conf, attempt }) => {
  for (const role of ROLES) {
    const heapFactor = attempt.adjustments.memory?.[`${role}Heap`];
    if (heapFactor) conf.set(`spark.${role}.memory`, `${Math.ceil(memoryOf(job, role, conf).heap * heapFactor)}m`);
    const overheadFactor = attempt.adjustments.memory?.[`${role}Overhead`];
    if (!overheadFactor) continue;
    conf.set(`spark.${role}.memoryOverhead`, `${Math.ceil(memoryOf(job, role, conf).overhead * overheadFactor)}m`);
  }
};
