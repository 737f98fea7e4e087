import { randomBytes } from 'node:crypto';
import { addSecret, nameFor, type Step, toBase64 } from '../draft.ts';
import { K8S } from '../keys.ts';

const FOLDER = '/mnt/secrets/spark-authentication';
const SECRET_FILE = 'spark.authenticate.secret.file';

/** Left to make its own shared secret, Spark writes it into every executor's pod spec. */
export const authenticationSecret: Step = (draft) => {
  const { conf } = draft;
  const hasFile = [SECRET_FILE, 'spark.authenticate.secret.driver.file'].some((key) => conf.text(key));
  if (!conf.flag('spark.authenticate') || hasFile) return;
  const secret = randomBytes(32).toString('hex');
  const name = addSecret(draft, nameFor(draft, 'auth'), Object.entries({ secret, encoded: toBase64(secret) }));
  conf.set(`${K8S}.driver.secrets.${name}`, FOLDER);
  conf.set(SECRET_FILE, `${FOLDER}/secret`);
  // Spark reads the file only where spark.master is set, which it is not as an executor starts. The driver's key is the
  // file's content in base64.
  conf.set(`${K8S}.executor.secretKeyRef._SPARK_AUTH_SECRET`, `${name}:encoded`);
};
