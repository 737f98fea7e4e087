import type { V1Volume } from '@kubernetes/client-node';
import { APP_ID_LABEL } from '../../labels.ts';
import { kubernetesName } from '../../names.ts';
import type { Conf } from '../conf.ts';
import { addCompanion, type Draft, mount, nameFor, type Step, setVariable } from '../draft.ts';
import { isAtLeast } from '../job.ts';
import { DNS_LABEL, K8S, type Role, splitList } from '../keys.ts';

export interface ConfVolume {
  type: string;
  name: string;
  /** What all of its keys start with. */
  prefix: string;
}

/** The volumes that Spark's keys declare for a role. */
export function volumesIn(conf: Conf, role: Role): ConfVolume[] {
  const root = `${K8S}.${role}.volumes.`;
  const ids = new Set(Object.keys(conf.under(root)).map((key) => key.split('.', 2).join('.')));
  return [...ids].map((id) => {
    const [type = '', name = ''] = id.split('.');
    return { type, name, prefix: `${root}${id}.` };
  });
}

function claim(draft: Draft, { prefix }: ConfVolume, index: number): string {
  const { conf, job, attempt } = draft;
  const { claimName = '', storageClass, sizeLimit } = conf.under(`${prefix}options.`);
  const name = claimName.replaceAll('OnDemand', nameFor(draft, `driver-pvc-${index}`));
  if (!storageClass || !sizeLimit) return name;
  const isSpark4 = isAtLeast(job, 4);
  const labels = { ...(isSpark4 && conf.under(`${prefix}label.`)), [APP_ID_LABEL]: attempt.appId };
  const annotations = isSpark4 ? conf.under(`${prefix}annotation.`) : {};
  const isExclusive = isSpark4 && !conf.flag(`${K8S}.legacy.useReadWriteOnceAccessMode`);
  const spec = {
    accessModes: [isExclusive ? 'ReadWriteOncePod' : 'ReadWriteOnce'],
    storageClassName: storageClass,
    resources: { requests: { storage: sizeLimit } },
  };
  return addCompanion(draft, 'PersistentVolumeClaim', { name, labels, annotations }, { spec });
}

function sourceOf(draft: Draft, volume: ConfVolume, index: number, readOnly: boolean): Omit<V1Volume, 'name'> {
  const { path = '', server = '', type, medium, sizeLimit } = draft.conf.under(`${volume.prefix}options.`);
  switch (volume.type) {
    case 'hostPath':
      return { hostPath: { path, ...(type && isAtLeast(draft.job, 4) && { type }) } };
    case 'nfs':
      return { nfs: { server, path } };
    case 'emptyDir':
      return { emptyDir: { ...(medium && { medium }), ...(sizeLimit && { sizeLimit }) } };
    default:
      return { persistentVolumeClaim: { claimName: claim(draft, volume, index), ...(readOnly && { readOnly }) } };
  }
}

export const mountVolumes: Step = (draft) => {
  for (const [index, volume] of volumesIn(draft.conf, 'driver').entries()) {
    const { path = '', subPath, subPathExpr } = draft.conf.under(`${volume.prefix}mount.`);
    const readOnly = draft.conf.flag(`${volume.prefix}mount.readOnly`) ?? false;
    mount(
      draft.driver,
      { name: volume.name, ...sourceOf(draft, volume, index, readOnly) },
      {
        mountPath: path,
        ...(readOnly && { readOnly }),
        ...(subPath && { subPath }),
        ...(subPathExpr && isAtLeast(draft.job, 4) && { subPathExpr }),
      },
    );
  }
};

export const mountSecrets: Step = ({ conf, driver }) => {
  for (const [secretName, mountPath] of Object.entries(conf.under(`${K8S}.driver.secrets.`))) {
    // A Secret's name may have dots and 253 characters, and a volume's may not.
    const name = `${secretName}-volume`;
    mount(driver, { name: DNS_LABEL.test(name) ? name : kubernetesName(name), secret: { secretName } }, { mountPath });
  }
};

export const localDirs: Step = ({ conf, driver, attempt }) => {
  const mounted = (driver.main.volumeMounts ?? []).filter(({ name }) => name.startsWith('spark-local-dir-'));
  let paths = mounted.map(({ mountPath }) => mountPath);
  if (paths.length === 0) {
    paths = splitList(conf.text('spark.local.dir') ?? `/var/data/${attempt.appId}`);
    const emptyDir = conf.flag(`${K8S}.local.dirs.tmpfs`) ? { medium: 'Memory' } : {};
    for (const [index, mountPath] of paths.entries()) {
      mount(driver, { name: `spark-local-dir-${index + 1}`, emptyDir }, { mountPath });
    }
  }
  setVariable(driver, 'SPARK_LOCAL_DIRS', paths.join(','));
};
