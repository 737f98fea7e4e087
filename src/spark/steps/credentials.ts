import { posix } from 'node:path';
import { addConfigMap, addSecret, type Draft, mount, nameFor, type Step, setVariable } from '../draft.ts';
import { localPath } from '../job-files.ts';
import { K8S, KEYTAB } from '../keys.ts';
import { isSecretRef, textOf } from './secrets.ts';

const HADOOP_FOLDER = '/opt/hadoop/conf';
const KEYTAB_FOLDER = '/mnt/secrets/kerberos-keytab';
const TOKEN_FOLDER = '/mnt/secrets/hadoop-credentials';
const KUBERNETES_FOLDER = '/mnt/secrets/spark-kubernetes-credentials';
const AUTHENTICATE = `${K8S}.authenticate.driver`;
const CREDENTIAL_FILES = { caCertFile: 'ca-cert', clientKeyFile: 'client-key', clientCertFile: 'client-cert' };

export const KRB5_PATH = `${K8S}.kerberos.krb5.path`;
/** The keys whose files are read here and not in the pod. */
export const CREDENTIAL_FILE_KEYS = [
  KEYTAB,
  KRB5_PATH,
  ...Object.keys(CREDENTIAL_FILES).map((file) => `${AUTHENTICATE}.${file}`),
];

export const hadoopConf: Step = ({ conf, driver }) => {
  const name = conf.text(`${K8S}.hadoop.configMapName`);
  if (!name) return;
  mount(driver, { name: 'hadoop-properties', configMap: { name } }, { mountPath: HADOOP_FOLDER });
  setVariable(driver, 'HADOOP_CONF_DIR', HADOOP_FOLDER);
  conf.set(`${K8S}.executor.hadoopConfigMapName`, name);
};

export const krb5: Step = (draft) => {
  const path = draft.conf.text(KRB5_PATH);
  const name = draft.conf.text(`${K8S}.kerberos.krb5.configMapName`);
  const at = { mountPath: '/etc/krb5.conf', subPath: 'krb5.conf' };
  if (name) {
    mount(draft.driver, { name: 'krb5-file', configMap: { name } }, at);
  } else if (path) {
    const data = { 'krb5.conf': new TextDecoder().decode(draft.read(localPath(path) ?? path)) };
    const items = [{ key: 'krb5.conf', path: 'krb5.conf' }];
    const configMap = { name: addConfigMap(draft, nameFor(draft, 'krb5-file'), data), items };
    mount(draft.driver, { name: 'krb5-file', configMap }, at);
  }
};

function mountKeytab({ conf, driver }: Draft, secretName: string, key: string): void {
  mount(driver, { name: 'kerberos-keytab', secret: { secretName } }, { mountPath: KEYTAB_FOLDER });
  conf.set(KEYTAB, `${KEYTAB_FOLDER}/${key}`);
}

export const kerberosLogin: Step = (draft) => {
  const { conf, driver } = draft;
  const keytab = conf.get(KEYTAB);
  const path = typeof keytab === 'string' ? localPath(keytab) : undefined;
  const { name, itemKey } = conf.under(`${K8S}.kerberos.tokenSecret.`);
  if (isSecretRef(keytab)) {
    mountKeytab(draft, keytab.secret, keytab.key);
  } else if (path) {
    const key = posix.basename(path).replace(/[^\w.-]/g, '_');
    mountKeytab(draft, addSecret(draft, nameFor(draft, 'kerberos-keytab'), [[key, draft.read(path)]]), key);
  } else if (!keytab && name) {
    mount(driver, { name: 'hadoop-secret', secret: { secretName: name } }, { mountPath: TOKEN_FOLDER });
    setVariable(driver, 'HADOOP_TOKEN_FILE_LOCATION', `${TOKEN_FOLDER}/${itemKey}`);
  }
};

/** Credentials that the driver uses for Kubernetes in place of its service account's. */
export const kubernetesCredentials: Step = (draft) => {
  const { conf } = draft;
  const contents: [string, string | Uint8Array][] = [];
  const add = (setting: string, key: string, content: string | Uint8Array) => {
    contents.push([key, content]);
    conf.setDefaults({ [`${AUTHENTICATE}.mounted.${setting}`]: `${KUBERNETES_FOLDER}/${key}` });
  };
  const token = conf.get(`${AUTHENTICATE}.oauthToken`);
  if (token !== undefined && !isSecretRef(token)) add('oauthTokenFile', 'oauth-token', textOf(draft, token));
  conf.delete(`${AUTHENTICATE}.oauthToken`);
  for (const [setting, key] of Object.entries(CREDENTIAL_FILES)) {
    const path = conf.text(`${AUTHENTICATE}.${setting}`);
    if (path) add(setting, key, draft.read(localPath(path) ?? path));
  }
  if (contents.length === 0) return;
  const secretName = addSecret(draft, nameFor(draft, 'kubernetes-credentials'), contents);
  mount(draft.driver, { name: 'kubernetes-credentials', secret: { secretName } }, { mountPath: KUBERNETES_FOLDER });
};
