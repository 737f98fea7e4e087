import { posix } from 'node:path';
import type { Assignment } from 'unbash';
import { claimName } from '../imported.ts';
import { expandText, expandWord, type Scope, unknown, type Value, variable } from './words.ts';

/** Whether expanding this source text takes something for granted, such as that the script got no arguments. */
export const isAssumed = (source: string, { assumed, positional }: Scope): boolean =>
  /\$\{\w+:?\+|\bpwd\b/.test(source) ||
  [...source.matchAll(/\$\{?(\w+|[@*])/g)].some(([, name = '']) => (/\w/.test(name) ? assumed.has(name) : !positional));

export function assign({ name, value, append, index, text }: Assignment, scope: Scope): void {
  const { variables, placeholders } = scope;
  if (isAssumed(text, scope)) scope.assumed.add(name);
  const old = [variables.get(name) ?? []].flat();
  if (value.type === 'ArrayValue') {
    variables.set(name, [...(append ? old : []), ...value.elements.flatMap((word) => expandWord(word, scope))]);
  } else if (index) {
    const at = expandText(index, scope);
    const isKnown = /^\d+$/.test(at) && Number(at) <= old.length && !append;
    if (isKnown) variables.set(name, old.toSpliced(Number(at), 1, expandText(value, scope)));
    else forget([name], scope);
  } else {
    variables.set(name, placeholders.named(name, (append ? old.join(' ') : '') + expandText(value, scope, name)));
  }
}

/** For variables that get a value which cannot be followed. */
function forget(names: string[], scope: Scope): void {
  for (const name of names) if (scope.variables.has(name)) scope.variables.set(name, unknown(name, scope, name));
}

/** For `(( … ))` and `let`. */
export const calculate = (expression: string, scope: Scope): void =>
  forget(expression.match(/[a-z_]\w*(?=\s*(\+\+|--|[-+*/%]?=(?!=)))|(?<=\+\+|--)[a-z_]\w*/gi) ?? [], scope);

/** Follows a command that does nothing but change variables. Returns false for any other. */
export function changeVariables([program, ...args]: string[], scope: Scope): boolean {
  const { variables } = scope;
  const operands = args.filter((word) => !word.startsWith('-'));
  if (program === 'unset') for (const name of operands) variables.set(name, '');
  else if (/^(read|readarray|mapfile|getopts)$/.test(program ?? '')) forget(operands, scope);
  else if (program === 'printf' && args[0] === '-v') forget(operands.slice(0, 1), scope);
  else if (program === 'let') calculate(args.join(' '), scope);
  else if (program === 'set' && args[0] === '--') scope.positional = args.slice(1);
  else if (program === 'cd') {
    const [folder = '.'] = operands;
    variables.set('PWD', folder.startsWith('/') ? folder : posix.join(String(variables.get('PWD')), folder));
  } else if (program === 'shift') {
    const count = Number(args[0]) || 1;
    if (scope.positional) scope.positional = scope.positional.slice(count);
    else scope.shifted += count;
  } else return false;
  return true;
}

/** Sets each variable from its value at the end of each way through the condition on `line`. */
export function merge(outcomes: Map<string, Value>[], line: number, scope: Scope): void {
  for (const name of new Set(outcomes.flatMap((outcome) => [...outcome.keys()]))) {
    const values = outcomes.map((variables) => variable(name, { variables, placeholders: scope.placeholders }));
    const isArgument = /^\d/.test(name);
    scope.variables.set(
      name,
      isArgument ? (outcomes.find((one) => one.has(name))?.get(name) ?? '') : either(name, line, values, scope),
    );
  }
}

function either(name: string, line: number, values: Value[], scope: Scope): Value {
  const distinct = [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
  const usual = values.at(-1) as Value;
  if (distinct.length === 1) return usual;
  if (distinct.some((value) => Array.isArray(value) || /\s|^-/.test(value))) {
    scope.assumed.add(name);
    scope.note(
      `${name} depends on the condition on line ${line}. It has the value that it gets when no condition holds.`,
    );
    return usual;
  }
  // "Take the argument if there is one, else yesterday" leaves one value that is no input.
  const inputs = (distinct as string[]).map((text) => scope.placeholders.sole(text)).map((one) => !one?.code && one);
  const [fallback, ...others] = new Set(
    inputs.flatMap((input, index) => (input ? (input.fallback ?? []) : (distinct[index] as string))),
  );
  // `[ -z "$MODE" ] && MODE=full` gives a default, and `[ $1 = all ] && MODE=full` does not.
  const unset = scope.placeholders.sole(usual as string);
  const isUnset = unset?.isVariable && unset.name === name && unset.fallback === undefined;
  const isDefault = !isUnset || new RegExp(`\\$\\{?${name}\\b`).test(scope.source.split('\n')[line - 1] ?? '');
  return scope.placeholders.mark({
    // Two conditions that set one variable need not agree.
    name: inputs.some(Boolean) ? name : claimName(name, scope.unknownNames),
    origin: `${name}, which the condition on line ${line} sets`,
    fallback: others.length === 0 && isDefault ? fallback : undefined,
  });
}
