import type { Scope, Value } from './words.ts';

/** A variable after the condition on `line`, from its value at the end of each way through. */
export function either(name: string, line: number, values: Value[], scope: Scope): Value {
  const distinct = [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
  const usual = values.at(-1) as Value;
  if (distinct.length === 1) return usual;
  if (distinct.some((value) => Array.isArray(value) || /\s|^-/.test(value))) {
    scope.note(
      `${name} depends on the condition on line ${line}. It has the value that it gets when no condition holds.`,
    );
    return usual;
  }
  // "Take the argument if there is one, else yesterday" leaves one value that is no input.
  const [fallback, ...others] = new Set(
    (distinct as string[]).flatMap((text) => {
      const input = scope.placeholders.sole(text);
      return input && !input.code ? (input.fallback ?? []) : text;
    }),
  );
  const origin = `${name}, which the condition on line ${line} sets`;
  return scope.placeholders.mark({ name, origin, fallback: others.length === 0 ? fallback : undefined });
}
