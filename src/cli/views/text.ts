import { styleText } from 'node:util';
import stringWidth from 'string-width';
import type { StageStatus } from '../../dag/state.ts';
import { oneLine } from '../../report/plain.ts';
import type { RunStatus } from '../../temporal/runs.ts';

type Style = Parameters<typeof styleText>[0];

/** Node leaves the text bare when the output is no terminal, or `NO_COLOR` is set. */
export const paint = (style: Style, text: string): string => styleText(style, text, { stream: process.stdout });

/** Each state has a sign of its own, so that colour is never needed to tell them apart. */
const LOOKS: Record<StageStatus | RunStatus, [sign: string, style: Style]> = {
  succeeded: ['✓', 'green'],
  running: ['●', 'cyan'],
  pending: ['·', 'dim'],
  failed: ['✗', 'red'],
  'timed-out': ['✗', 'red'],
  cancelled: ['⊘', 'magenta'],
  terminated: ['⊘', 'magenta'],
  'upstream-failed': ['!', 'yellow'],
  skipped: ['-', 'dim'],
  excluded: ['○', 'dim'],
};

export const signOf = (status: keyof typeof LOOKS): string => paint(LOOKS[status][1], LOOKS[status][0]);

export const statusText = (status: keyof typeof LOOKS): string => paint(LOOKS[status][1], status);

/** One line of users' text, cut to a number of terminal columns. */
export function clip(text: string, columns: number): string {
  const line = oneLine(text);
  if (stringWidth(line) <= columns) return line;
  let kept = '';
  let width = 0;
  for (const { segment } of new Intl.Segmenter().segment(line)) {
    width += stringWidth(segment);
    if (width >= columns) break;
    kept += segment;
  }
  return `${kept}…`;
}

export const columnWidths = (rows: readonly (readonly string[])[]): number[] =>
  (rows[0] ?? []).map((_, column) => rows.reduce((most, row) => Math.max(most, stringWidth(row[column] ?? '')), 0));

/** Lines with aligned columns. Cells may be coloured, so users' text must be made plain first. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const widths = columnWidths(rows);
  const pad = (cell: string, column: number) => cell + ' '.repeat((widths[column] ?? 0) - stringWidth(cell));
  return rows.map((row) => row.map(pad).join('  ').trimEnd());
}

export const headings = (...names: string[]): string[] => names.map((name) => name && paint('dim', name));
