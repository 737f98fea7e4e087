import { type Document, isPair, isScalar, LineCounter, parseAllDocuments, visit } from 'yaml';
import { messageOf, SparkdagError } from '../problems.ts';

const TEXT_FIELDS =
  /^(arguments|args|command|values?|labels|annotations|nodeSelector|envVars|key|\w*(Conf|name|path))$/i;

/** A file's text, with no BOM and with Unix line ends. */
export function decodeText(content: Uint8Array, name: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(content).replace(/\r\n?/g, '\n');
  } catch {
    throw new SparkdagError(`${name} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** The documents of a manifest that are not empty, read as Kubernetes does: as YAML 1.1, where a key's last value counts. */
export function parseManifests(text: string): { documents: unknown[]; repeatedKeyLines: number[] } {
  const lineCounter = new LineCounter();
  const repeatedKeyLines: number[] = [];
  // The parser's own messages would quote the file, which may hold credentials.
  const documents = parseAllDocuments(text, { version: '1.1', lineCounter, prettyErrors: false }).map((document) => {
    for (const { code, message, pos } of document.errors) {
      const { line } = lineCounter.linePos(pos[0]);
      if (code !== 'DUPLICATE_KEY') throw new SparkdagError(`line ${line}: this is not valid YAML. ${message}.`);
      repeatedKeyLines.push(line);
    }
    keepSpelling(document);
    try {
      return document.toJS() as unknown;
    } catch (error) {
      throw new SparkdagError(`this is not valid YAML. ${messageOf(error)}.`);
    }
  });
  return { documents: documents.filter((document) => document !== null), repeatedKeyLines };
}

/** `3.10`, `007`, `2027-01-04` and `no` stay as they were typed wherever text is meant. */
function keepSpelling(document: Document): void {
  visit(document, {
    Scalar(role, node, path) {
      const { value, source } = node;
      if (typeof value === 'symbol' || String(value) === source) return;
      const keys = path.flatMap((step) => (isPair(step) && isScalar(step.key) ? [String(step.key.value)] : []));
      const isText = role === 'key' || keys.slice(-2).some((key) => TEXT_FIELDS.test(key));
      const isFileMode = /^(mode|defaultMode)$/.test(keys.at(-1) ?? '');
      if (typeof value === 'string' || value === null || isFileMode) return;
      if (isText || typeof value !== 'boolean') node.value = source;
    },
  });
}
