import type { Case, SyntaxNode, Word } from 'unbash';
import { hasMarks } from '../placeholders.ts';
import { isAssumed } from './variables.ts';
import { expandText, expandWord, type Scope } from './words.ts';

/** Undefined when only a run of the script could tell. */
type Outcome = boolean | undefined;

/** The two sides of the test by which a script tells that it is run, and not sourced. */
const RUN_DIRECTLY = /^(?=.*\$\{?BASH_SOURCE)(?=.*\$\{?0\b)/;

const NUMERIC: Record<string, (difference: number) => boolean> = {
  '-eq': (difference) => difference === 0,
  '-ne': (difference) => difference !== 0,
  '-lt': (difference) => difference < 0,
  '-le': (difference) => difference <= 0,
  '-gt': (difference) => difference > 0,
  '-ge': (difference) => difference >= 0,
};

/** The same scope, in which expanding a word changes nothing and follows no command. */
const aside = (scope: Scope): Scope => ({
  ...scope,
  variables: new Map(scope.variables),
  unknownNames: new Set(),
  note: () => {},
  substitute: () => undefined,
});

const anyAssumed = (scope: Scope, ...words: ({ text: string } | undefined)[]): boolean =>
  words.some((word) => isAssumed(word?.text ?? '', scope));

const not = (outcome: Outcome): Outcome => (outcome === undefined ? undefined : !outcome);

function joined(operator: string | undefined, left: Outcome, right: Outcome): Outcome {
  const decisive = operator === '||';
  if (left === decisive || right === decisive) return decisive;
  return left === undefined ? undefined : right;
}

/** The words of `test`, for the forms that look at no file. */
function tested(words: string[]): Outcome {
  if (words.some(hasMarks)) return undefined;
  const [first = '', second = '', third = ''] = words;
  if (words.length <= 1) return first !== '';
  if (first === '!') return not(tested(words.slice(1)));
  if (words.length === 2) return /^-[zn]$/.test(first) ? (second === '') === (first === '-z') : undefined;
  if (words.length > 3) return undefined;
  if (/^[!=]?=$/.test(second)) return (first === third) !== (second === '!=');
  const areNumbers = [first, third].every((word) => /^-?(0|[1-9]\d*)$/.test(word));
  return areNumbers && Object.hasOwn(NUMERIC, second) ? NUMERIC[second]?.(Number(first) - Number(third)) : undefined;
}

/** For a pattern of plain text, with `*` or `?` outside quotes. */
function matches(subject: string, pattern: Word, scope: Scope): Outcome {
  if (pattern.text === '*') return true;
  const text = expandText(pattern, scope);
  if (hasMarks(subject + text) || anyAssumed(scope, pattern)) return undefined;
  if (!/[*?[(]/.test(text) || /^("[^"]*"|'[^']*')$/.test(pattern.text)) return subject === text;
  if (!/^[\w*?./-]+$/.test(pattern.text)) return undefined;
  const source = pattern.text.replaceAll('.', '\\.').replaceAll('?', '.').replaceAll('*', '.*');
  return new RegExp(`^${source}$`, 's').test(subject);
}

function outcomeOf(node: SyntaxNode | undefined, scope: Scope): Outcome {
  switch (node?.type) {
    case 'CompoundList':
      return outcomeOf(node.commands.at(-1), scope);
    case 'Statement':
      return outcomeOf(node.command, scope);
    case 'TestCommand':
    case 'TestGroup':
      return outcomeOf(node.expression, scope);
    case 'Pipeline': {
      const outcome = node.commands.length === 1 ? outcomeOf(node.commands[0], scope) : undefined;
      return node.prefixes.filter(({ type }) => type === 'Negation').length % 2 ? not(outcome) : outcome;
    }
    case 'TestNot':
      return node.negations.length % 2 ? not(outcomeOf(node.operand, scope)) : outcomeOf(node.operand, scope);
    case 'AndOr':
      return node.commands
        .map((command) => outcomeOf(command, scope))
        .reduce((left, right, index) => joined(node.operators[index - 1], left, right));
    case 'TestLogical':
      return node.operands
        .map((operand) => outcomeOf(operand, scope))
        .reduce((left, right) => joined(node.operator, left, right));
    case 'TestUnary':
      return anyAssumed(scope, node.operand) ? undefined : tested([node.operator, expandText(node.operand, scope)]);
    case 'TestBinary': {
      if (RUN_DIRECTLY.test(node.left.text + node.right.text)) return node.operator !== '!=';
      if (anyAssumed(scope, node.left, node.right)) return undefined;
      const left = expandText(node.left, scope);
      if (!/^[!=]?=$/.test(node.operator)) return tested([left, node.operator, expandText(node.right, scope)]);
      const isMatch = matches(left, node.right, scope);
      return node.operator === '!=' ? not(isMatch) : isMatch;
    }
    case 'Command': {
      if (!node.name) return node.prefix.some((item) => 'text' in item && /\$\(|`/.test(item.text)) ? undefined : true;
      if (anyAssumed(scope, node.name, ...node.args)) return undefined;
      const words = [node.name, ...node.args].flatMap((word) => (word?.type === 'Word' ? expandWord(word, scope) : []));
      const [program, ...args] = words;
      if (program === 'true' || program === 'false') return program === 'true';
      return program === '[' ? tested(args.slice(0, -1)) : program === 'test' ? tested(args) : undefined;
    }
    default:
      return undefined;
  }
}

/** Whether a command succeeds, where the script's own values say. */
export const decide = (node: SyntaxNode | undefined, scope: Scope): Outcome => outcomeOf(node, aside(scope));

/** The same, for each item of a `case`. */
export function decideItems({ word, items }: Case, outer: Scope): Outcome[] {
  const scope = aside(outer);
  if (anyAssumed(scope, word)) return items.map(({ pattern }) => pattern.some(({ text }) => text === '*') || undefined);
  const subject = expandText(word, scope);
  return items.map(({ pattern }) =>
    pattern.map((one) => matches(subject, one, scope)).reduce((left, right) => joined('||', left, right), false),
  );
}
