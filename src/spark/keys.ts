export const ROLES = ['driver', 'executor'] as const;
export type Role = (typeof ROLES)[number];

export const K8S = 'spark.kubernetes';
export const IMAGE = `${K8S}.container.image`;
export const NAMESPACE = `${K8S}.namespace`;
export const SERVICE_ACCOUNT = `${K8S}.authenticate.driver.serviceAccountName`;
export const SHARED_NODE_SELECTOR = `${K8S}.node.selector.`;
export const DYNAMIC = 'spark.dynamicAllocation';
export const KEYTAB = 'spark.kerberos.keytab';
export const ENV_PREFIX = { driver: `${K8S}.driverEnv.`, executor: 'spark.executorEnv.' } as const;
/** The keys that list files, by the field that sets them. */
export const FILE_LISTS = {
  jars: 'spark.jars',
  files: 'spark.files',
  pyFiles: 'spark.submit.pyFiles',
  archives: 'spark.archives',
} as const;

/** What `sparkdag import` writes for a value that it cannot know. */
export const FILL_IN = 'fill-me-in';
/** The `timeZone` that sets none. */
export const IMAGE_ZONE = 'image';

export const DNS_LABEL = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

export const splitList = (list: string | undefined): string[] =>
  (list ?? '')
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
