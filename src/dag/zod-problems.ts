import { closest, distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import type { Problem } from '../problems.ts';

export const joinPath = (prefix: string, ...keys: PropertyKey[]): string =>
  keys.reduce<string>(
    (path, key) => (typeof key === 'number' ? `${path}[${key}]` : [path, String(key)].filter(Boolean).join('.')),
    prefix,
  );

/** ` Did you mean "x"?` when one of the names is close. */
export function suggestion(typed: string, names: readonly string[]): string {
  const nearest = names.length > 0 ? closest(typed, names) : undefined;
  return nearest && distance(typed.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, typed.length / 3)
    ? ` Did you mean "${nearest}"?`
    : '';
}

const unknownFields: z.core.$ZodErrorMap = (issue) => {
  if (issue.code !== 'unrecognized_keys') return undefined;
  const known = Object.keys((issue.inst as z.ZodObject | undefined)?.shape ?? {});
  return issue.keys
    .map((key) => `unknown field.${suggestion(key, known) || ` The fields here are: ${known.join(', ') || 'none'}.`}`)
    .join('\n');
};

export function problemsOf(schema: z.ZodType, value: unknown, path: string): Problem[] {
  return schema.safeParse(value, { error: unknownFields }).error?.issues.flatMap((issue) => flatten(issue, path)) ?? [];
}

function flatten(issue: z.core.$ZodIssue, prefix: string): Problem[] {
  const path = joinPath(prefix, ...issue.path);
  if (issue.code === 'unrecognized_keys') {
    const messages = issue.message.split('\n');
    return issue.keys.map((key, index) => ({
      path: joinPath(path, key),
      message: messages[index] ?? issue.message,
      severity: 'error',
    }));
  }
  // Of a union's branches, the one of the value's own type has the useful complaint.
  const isOtherType = (branch: z.core.$ZodIssue[]) =>
    branch.some(({ code, path }) => code === 'invalid_type' && path.length === 0);
  const branches = issue.code === 'invalid_union' ? issue.errors.filter((branch) => !isOtherType(branch)) : [];
  if (branches.length === 1) return branches.flat().flatMap((inner) => flatten(inner, path));
  return [{ path, message: issue.message.replace(/^Invalid input: /, ''), severity: 'error' }];
}

export const errorAt = (path: string, message: string): Problem => ({ path, message, severity: 'error' });

/** A stage's field names something that the config should list. */
export function unknownName(field: string, name: string, known: string[]): Problem[] {
  if (known.includes(name)) return [];
  const advice = suggestion(name, known) || ` Add it to \`${field}s\`.`;
  return [errorAt(field, `the config has no ${field} "${name}".${advice}`)];
}
