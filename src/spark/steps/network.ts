import { ANNOTATIONS, APP_ID_LABEL } from '../../labels.ts';
import { addCompanion, type Draft, nameFor, type Step } from '../draft.ts';
import { isAtLeast, type Job } from '../job.ts';
import { K8S, splitList } from '../keys.ts';
import { append, assign } from '../pod-template.ts';
import { uiPortOf } from './defaults.ts';
import { sparkLabels } from './driver.ts';
import { withAppId } from './pod.ts';

const SERVICE = `${K8S}.driver.service`;
const NETWORKING = 'networking.k8s.io/v1';

const serviceName = (draft: Draft): string => nameFor(draft, 'driver-svc');

/** The headless Service by which executors find their driver. */
export const driverService: Step = (draft) => {
  const { conf, attempt } = draft;
  const rpc = conf.number('spark.driver.port') ?? 7078;
  const blocks = conf.number('spark.driver.blockManager.port') ?? 7079;
  const portsWith = (blockmanager: number) =>
    Object.entries({
      'driver-rpc-port': rpc,
      blockmanager,
      'spark-ui': uiPortOf(conf),
      'spark-connect': isAtLeast(draft.job, 4) ? (conf.number('spark.connect.grpc.binding.port') ?? 15002) : 0,
    }).filter(([, port]) => port !== 0);
  // As in spark-submit, only the container's list, which binds nothing, falls back on the executors' port.
  const listed = conf.number('spark.driver.blockManager.port') ?? conf.number('spark.blockManager.port') ?? blocks;
  for (const [name, containerPort] of portsWith(listed)) {
    append(draft.driver.main, 'ports', { name, containerPort, protocol: 'TCP' });
  }
  const metadata = {
    name: serviceName(draft),
    labels: { [APP_ID_LABEL]: attempt.appId, ...conf.under(`${SERVICE}.label.`) },
    annotations: conf.under(`${SERVICE}.annotation.`),
  };
  const spec = {
    clusterIP: 'None',
    ...(isAtLeast(draft.job, 3, 4) && {
      ipFamilyPolicy: conf.text(`${SERVICE}.ipFamilyPolicy`) ?? 'SingleStack',
      ipFamilies: splitList(conf.text(`${SERVICE}.ipFamilies`) ?? 'IPv4'),
    }),
    selector: { ...withAppId(draft, `${K8S}.driver.label.`), ...sparkLabels(draft) },
    ...(isAtLeast(draft.job, 4, 3) &&
      conf.flag(`${SERVICE}.publishNotReadyAddresses`) && { publishNotReadyAddresses: true }),
    ports: portsWith(blocks).map(([name, port]) => ({
      name,
      port,
      targetPort: port,
      ...(name === 'spark-connect' && isAtLeast(draft.job, 4, 2) && { appProtocol: 'grpc' }),
    })),
  };
  addCompanion(draft, 'Service', metadata, { spec });
  conf.set('spark.driver.host', `${metadata.name}.${attempt.namespace}.svc`);
  conf.set('spark.driver.port', String(rpc));
  conf.set('spark.driver.blockManager.port', String(blocks));
};

export const hasNetworkPolicy = (job: Job): boolean => job.options.networkPolicy ?? isAtLeast(job, 4, 2);

export const networkPolicy: Step = (draft) => {
  if (!hasNetworkPolicy(draft.job)) return;
  const ofThisJob = { [APP_ID_LABEL]: draft.attempt.appId };
  const spec = {
    podSelector: { matchLabels: { ...ofThisJob, 'spark-role': 'executor' } },
    ingress: [{ from: [{ podSelector: { matchLabels: ofThisJob } }] }],
  };
  const metadata = { name: nameFor(draft, 'policy'), labels: ofThisJob };
  addCompanion(draft, 'NetworkPolicy', metadata, { apiVersion: NETWORKING, spec });
};

export const uiIngress: Step = (draft) => {
  const { host: pattern, className, annotations, tlsSecret } = draft.job.options.uiIngress ?? {};
  if (!pattern) return;
  const host = pattern.replaceAll('{pod}', draft.attempt.podName).replaceAll('{appId}', draft.attempt.appId);
  const backend = { service: { name: serviceName(draft), port: { name: 'spark-ui' } } };
  const spec = {
    ...(className && { ingressClassName: className }),
    ...(tlsSecret && { tls: [{ hosts: [host], secretName: tlsSecret }] }),
    rules: [{ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }],
  };
  const metadata = { name: nameFor(draft, 'ui'), annotations: { ...annotations } as Record<string, string> };
  addCompanion(draft, 'Ingress', metadata, { apiVersion: NETWORKING, spec });
  assign(draft.driver.metadata, 'annotations', { [ANNOTATIONS.sparkUi]: `${tlsSecret ? 'https' : 'http'}://${host}` });
};
