import { kubernetesName } from '../names.ts';
import { SparkdagError } from '../problems.ts';
import { DNS_LABEL } from '../spark/keys.ts';
import { redactor } from '../spark/redact.ts';
import { adapt, dropOwnSettings } from './adapt.ts';
import { Credentials } from './credentials.ts';
import type { Imported } from './imported.ts';
import { liftSettings } from './lift.ts';
import { printModule } from './module.ts';
import { readApplications } from './operator/documents.ts';
import { Placeholders } from './placeholders.ts';
import { type Neighbours, readScript } from './script/script.ts';
import { markTemplates, markVariables } from './templates.ts';

const DEFAULTS =
  'Read the comments below, then run `sparkdag check`. One default is new to these jobs: an attempt is stopped after 12h (timeouts.attempt).';

const isManifest = (text: string): boolean =>
  !text.startsWith('#!') && /["']?\bkind["']?\s*:\s*["']?(Scheduled)?SparkApplication\b/.test(text);

/** A config module for the jobs in a SparkApplication file or a spark-submit script. */
export function importFile(text: string, fileName: string, neighbours: Neighbours): string {
  const placeholders = new Placeholders();
  let imported: Imported;
  try {
    imported = read(text, fileName, placeholders, neighbours);
  } catch (error) {
    if (!(error instanceof SparkdagError)) throw error;
    throw new SparkdagError(`${fileName}: ${placeholders.replace(error.message, ({ name }) => `$${name}`)}`);
  }
  const redact = redactor([]);
  for (const dag of imported.dags) {
    const wanted = `${dag.name}-credentials`;
    const credentials = new Credentials(DNS_LABEL.test(wanted) ? wanted : kubernetesName(wanted), placeholders);
    for (const job of dag.jobs) {
      dropOwnSettings(job);
      const early = job.notes.splice(0);
      credentials.remove(job);
      liftSettings(job, placeholders);
      adapt(job, placeholders, neighbours.findFile);
      job.notes.unshift(...early.map((note) => ({ ...note, text: redact(note.text) })));
    }
    if (credentials.keys.size === 0) continue;
    dag.notes.push({
      text: `No credential was copied. Create the Secret ${credentials.secretName} in the job's namespace, with the keys ${[...credentials.keys.keys()].join(', ')}.`,
    });
  }
  return printModule(
    { ...imported, notes: [`Imported from ${fileName}. ${DEFAULTS}`, ...imported.notes] },
    placeholders,
  );
}

function read(text: string, fileName: string, placeholders: Placeholders, neighbours: Neighbours): Imported {
  if (isManifest(text) || /\.(ya?ml|json)$/i.test(fileName)) {
    const imported = readApplications(markVariables(markTemplates(text, placeholders), placeholders), placeholders);
    if (imported.dags.length > 0) return imported;
    throw new SparkdagError('it holds no SparkApplication or ScheduledSparkApplication. Check its `kind`.');
  }
  const imported = readScript(markTemplates(text, placeholders), fileName, placeholders, neighbours);
  if (imported.dags.length > 0) return imported;
  throw new SparkdagError(
    'it is no SparkApplication, and as a shell script it never calls spark-submit. If the call is in another file, import that one.',
  );
}
