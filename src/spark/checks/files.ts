import { isUtf8 } from 'node:buffer';
import { pathOf } from '../job.ts';
import { confFilesOf, localPath, shippedFiles, urisOf } from '../job-files.ts';
import { K8S, KEYTAB, splitList } from '../keys.ts';
import { secretSpans } from '../sensitive.ts';
import { CREDENTIAL_FILE_KEYS, KRB5_PATH } from '../steps/credentials.ts';
import { type Check, error, failureOf, trying, warning } from './findings.ts';

export const checkApplication: Check = function* (job) {
  const { main, class: mainClass } = job.options;
  if (!main) yield error('main', "The job has no application. Set main, as in 'local:///opt/jobs/etl.py'.");
  else if (mainClass && job.language !== 'java')
    yield warning('class', `${main} is not a jar, so the class is not used.`);
  for (const coordinate of splitList(job.conf.text('spark.jars.packages'))) {
    if (/^[^:/]+[:/][^:/]+[:/][^:/]+$/.test(coordinate)) continue;
    yield error(
      pathOf(job, 'spark.jars.packages'),
      `"${coordinate}" is not a Maven coordinate. Write group:artifact:version.`,
    );
  }
};

export const checkFiles: Check = function* (job, read) {
  const credentials = CREDENTIAL_FILE_KEYS.map((key) => ({ uri: job.conf.text(key) ?? '', at: pathOf(job, key) }));
  let canShip = true;
  for (const { uri, at } of [...urisOf(job), ...credentials]) {
    if (/^local:\/\/[^/]/.test(uri)) {
      yield error(at, `In ${uri} the first folder would be read as a host. Write ${uri.replace('//', '///')}.`);
    }
    const path = localPath(uri);
    if (!path) continue;
    const advice = path.startsWith('/') ? ` For a file inside the image, write local://${path}.` : '';
    const unreadable = failureOf(at, () => read(path), advice);
    yield* unreadable;
    canShip &&= unreadable.length === 0;
    if (uri.startsWith('file:') && unreadable.length === 0) {
      yield warning(at, `${uri} is read where the worker runs, and ships with the job.${advice}`);
    }
  }
  const first = urisOf(job).find(({ uri }) => localPath(uri));
  if (canShip && first) yield* failureOf(first.at, () => shippedFiles(job, read));
};

function confFileProblem(name: string, content: Uint8Array): string | undefined {
  if (!/^[\w.-]+$/.test(name)) return 'The key is the name in the conf folder. Use letters, digits, ".", "_" and "-".';
  if (/^spark.*\.(conf|properties)$/.test(name)) return 'Spark would not read this file. Put its settings in conf.';
  if (!isUtf8(content)) return 'A conf file must be UTF-8 text. List any other file under files.';
  if (secretSpans(Buffer.from(content).toString()).length === 0) return undefined;
  return 'It holds a credential, and Spark copies conf files into a ConfigMap. Set that value in conf, with secret().';
}

export const checkConfFiles: Check = (job, read) =>
  trying('confFiles', () =>
    [...confFilesOf(job, read)].flatMap(([name, content]) => {
      const problem = confFileProblem(name, content);
      return problem ? [error(`confFiles.${name}`, problem)] : [];
    }),
  );

export const checkKerberos: Check = function* (job) {
  const together = [
    [KEYTAB, 'spark.kerberos.principal'],
    [`${K8S}.kerberos.tokenSecret.name`, `${K8S}.kerberos.tokenSecret.itemKey`],
  ];
  for (const keys of together) {
    const given = keys.find((key) => job.conf.has(key));
    const missing = keys.find((key) => !job.conf.has(key));
    if (given && missing) yield error(pathOf(job, given), `It needs ${missing} as well. Set both or neither.`);
  }
  if (job.conf.has(KRB5_PATH) && job.conf.has(`${K8S}.kerberos.krb5.configMapName`)) {
    yield error(pathOf(job, KRB5_PATH), 'krb5.conf is given as a file and as a ConfigMap. Keep one of them.');
  }
};
