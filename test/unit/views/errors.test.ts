import { expect, it } from 'vitest';
import { explain } from '../../../src/cli/explain.ts';

it("prints an error without the control characters of a job's message", () => {
  expect(explain(new Error('a\x1b[2J\x1b]0;title\x07b\nc'))).toBe('ab\nc');
});
