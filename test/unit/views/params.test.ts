import { expect, it } from 'vitest';
import { z } from 'zod';
import { paramsFromText } from '../../../src/client/start.ts';
import { defineDag } from '../../../src/dag/define.ts';

it.each([
  ['digits for a string', z.string(), '007', '007'],
  ['a short string, which its schema will refuse', z.string().min(5), '12', '12'],
  ['a number', z.number().default(1), '2.5', 2.5],
  ['a boolean', z.boolean().optional(), 'false', false],
  ['a list', z.array(z.string()), '["a","b"]', ['a', 'b']],
  ['an enum of digits', z.enum(['1', '2']), '1', '1'],
  ['a literal number', z.literal([1, 2]), '1', 1],
  ['a union with no string', z.union([z.number(), z.boolean()]), 'true', true],
  ['a word for a number, which its schema will refuse', z.number(), 'many', 'many'],
])('reads %s', (_name, schema, text, value) => {
  const dag = defineDag({ name: 'd', params: z.object({ p: schema, other: z.number() }) }, () => {});
  expect(paramsFromText(dag, [['p', text]])).toEqual({ p: value });
});
