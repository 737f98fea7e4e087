import { isSecretUnder } from '../spark/sensitive.ts';

/** A value that a file left open: an input, or a date of the run. */
export interface Placeholder {
  /** What a param or a constant for it is called. */
  name: string;
  /** Where it came from, for people. It holds no value. */
  origin: string;
  /** The text that it replaced. */
  source?: string;
  /** For a value that follows from the run or from other placeholders, the expression. It may hold marks. */
  code?: string;
  /** What `code` takes for granted. */
  assumption?: string;
  /** The value when nobody gives one. It may hold marks. */
  fallback?: string | undefined;
  /** It was read from an environment variable of this name. */
  isVariable?: boolean;
}

// Unicode keeps these two for a program's internal use. Parsers of YAML and of shell take them for plain letters.
const MARK = /\uFDD0(\d+)\uFDD1/g;

export const hasMarks = (text: string): boolean => text.includes('\uFDD0');

export const withoutMarks = (text: string): string => text.replace(MARK, '');

/** GOOGLE_APPLICATION_CREDENTIALS and its like name a file. */
export const holdsSecret = (key: string, value: string): boolean =>
  isSecretUnder(key, value) && !(/credentials$/i.test(key) && value.startsWith('/'));

/** A pull secret is the name of a Secret, and no credential. */
export const isSecretName = (name: string): boolean => isSecretUnder(name, 'value') && !/pull_?secret/i.test(name);

/** Stands a mark in for each placeholder, so that texts can be parsed, split and joined as plain strings. */
export class Placeholders {
  private readonly known: Placeholder[] = [];

  mark(placeholder: Placeholder): string {
    const name = placeholder.name.replace(/[^\p{L}\d_]+/gu, '_').replace(/^_+|_+$/g, '') || 'value';
    const named = { ...placeholder, name };
    const index = this.known.findIndex((other) => JSON.stringify(other) === JSON.stringify(named));
    return `\uFDD0${index < 0 ? this.known.push(named) - 1 : index}\uFDD1`;
  }

  /** The value of a variable. Under a name such as DB_PASSWORD it becomes a mark, which can be followed wherever it goes. */
  named(name: string, text: string): string {
    const isSecret =
      isSecretName(name) && holdsSecret(name, text) && !this.within(text).some((inner) => isSecretName(inner.name));
    return isSecret ? this.mark({ name, origin: `$${name}` }) : text;
  }

  /** Plain pieces and placeholders, in order. */
  split(text: string): (string | Placeholder)[] {
    return text
      .split(MARK)
      .map((piece, index) => (index % 2 ? (this.known[Number(piece)] ?? '') : piece))
      .filter((piece) => piece !== '');
  }

  /** Those that they depend on too. */
  within(text: string): Placeholder[] {
    return this.split(text).flatMap((piece) =>
      typeof piece === 'string' ? [] : [piece, ...this.within(piece.code ?? piece.fallback ?? '')],
    );
  }

  /** It holds a date, which only a run knows. */
  needsRun(text: string): boolean {
    return this.within(text).some(({ code }) => code?.includes('run.'));
  }

  /** The placeholder that is the whole text. */
  sole(text: string): Placeholder | undefined {
    const [first, ...rest] = this.split(text);
    return typeof first === 'object' && rest.length === 0 ? first : undefined;
  }

  replace(text: string, by: (placeholder: Placeholder) => string): string {
    return this.split(text)
      .map((piece) => (typeof piece === 'string' ? piece : by(piece)))
      .join('');
  }

  /** The text as it might be in a run: with fallbacks, and else with names. */
  sample(text: string): string {
    return this.replace(text, ({ name, fallback }) => (fallback === undefined ? name : this.sample(fallback)));
  }
}
