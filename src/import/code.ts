const WIDTH = 120;
const STEP = '  ';
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** An expression, printed as it is. */
export class Code {
  constructor(readonly text: string) {}
}

/** A call of one of sparkdag's functions. */
export class Call {
  readonly args: string[];

  constructor(
    readonly name: 'secret' | 'env',
    ...args: string[]
  ) {
    this.args = args;
  }
}

/** An arrow function of the run. */
export class OfRun {
  constructor(readonly value: unknown) {}
}

/** A field's value, and the comments above the field. */
export class Commented {
  constructor(
    readonly value: unknown,
    readonly comments: string[],
  ) {}
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

export const isIdentifier = (name: string): boolean => /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(name);

const escaped = (text: string, special: RegExp): string =>
  text
    .replace(special, '\\$&')
    .replace(UNPRINTABLE, (char) => ESCAPES[char] ?? `\\u{${char.codePointAt(0)?.toString(16)}}`);

export const quote = (text: string): string =>
  text.includes("'") && !text.includes('"') ? `"${escaped(text, /\\/g)}"` : `'${escaped(text, /[\\']/g)}'`;

/** One expression for text and expressions in a row. */
export function joined(pieces: (string | Code)[]): string {
  const [first = ''] = pieces;
  if (pieces.every((piece) => typeof piece === 'string')) return quote(pieces.join(''));
  if (pieces.length === 1) return (first as Code).text;
  const parts = pieces.map((piece) =>
    piece instanceof Code ? `\${${piece.text}}` : escaped(piece, /[\\`]|\$(?=\{)/g),
  );
  return `\`${parts.join('')}\``;
}

/** Line comments, wrapped. Nothing in the text can end one. */
export function comment(text: string, indent = ''): string {
  const lines = [`${indent}//`];
  for (const word of text.replace(UNPRINTABLE, ' ').split(/ +/)) {
    if (`${lines.at(-1)} ${word}`.length > WIDTH && lines.at(-1) !== `${indent}//`) lines.push(`${indent}//`);
    lines[lines.length - 1] += ` ${word}`;
  }
  return lines.join('\n');
}

/** Prints a value on one line where it fits after `used` columns. `string` gives the expression for a text. */
export function print(value: unknown, string: (text: string) => string, indent = '', used = indent.length): string {
  if (typeof value === 'string') return string(value);
  if (value instanceof Code) return value.text;
  if (value instanceof Call) return `${value.name}(${value.args.map(string).join(', ')})`;
  if (value instanceof Commented) return print(value.value, string, indent, used);
  if (value instanceof OfRun) {
    const body = print(value.value, string, indent, used + '(run) => ()'.length);
    return `(run) => ${body.startsWith('{') ? `(${body})` : body}`;
  }
  if (!Array.isArray(value) && !isRecord(value)) return String(value);
  const inner = indent + STEP;
  const entries = Array.isArray(value)
    ? value.map((item) => ({ label: '', item }))
    : Object.entries(value)
        .filter(([, item]) => item !== undefined)
        .map(([key, item]) => ({ label: `${keyOf(key, string)}: `, item }));
  const items = entries.map(({ label, item }) => ({
    text: label + print(item, string, inner, inner.length + label.length),
    above: item instanceof Commented ? item.comments.map((text) => `${comment(text, inner)}\n`).join('') : '',
  }));
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const padding = open === '{' && items.length > 0 ? ' ' : '';
  const line = [open, items.map(({ text }) => text).join(', '), close].join(padding);
  if (used + line.length < WIDTH && !line.includes('\n') && items.every(({ above }) => !above)) return line;
  return `${open}\n${items.map(({ text, above }) => `${above}${inner}${text},\n`).join('')}${indent}${close}`;
}

function keyOf(key: string, string: (text: string) => string): string {
  if (isIdentifier(key) && key !== '__proto__') return key;
  const code = string(key);
  return /^['"]/.test(code) && key !== '__proto__' ? code : `[${code}]`;
}
