import { randomBytes } from 'node:crypto';
import { addSecret, nameFor, type Step } from '../draft.ts';
import { K8S } from '../keys.ts';

const FOLDER = '/mnt/secrets/spark-authentication';
const SECRET_FILE = 'spark.authenticate.secret.file';

/** Left to make its own shared secret, Spark writes it into every executor's pod spec. */
export const authenticationSecret: Step = (draft) => {
  const { conf } = draft;
  const hasFile = [SECRET_FILE, 'spark.authenticate.secret.driver.file'].some((key) => conf.text(key));
  if (!conf.flag('spark.authenticate') || hasFile) return;
  const name = addSecret(draft, nameFor(draft, 'auth'), [['secret', randomBytes(32).toString('hex')]]);
  for (const role of ['driver', 'executor']) conf.set(`${K8S}.${role}.secrets.${name}`, FOLDER);
  conf.set(SECRET_FILE, `${FOLDER}/secret`);
};
