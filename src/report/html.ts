import { plain } from './plain.ts';

/** Markup that is already safe. */
export class Html {
  constructor(readonly text: string) {}
}

type Part = Html | string | number | false | undefined | readonly Part[];

export const escapeHtml = (text: string): string =>
  plain(text).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

function render(part: Part): string {
  if (part instanceof Html) return part.text;
  if (Array.isArray(part)) return part.map(render).join('');
  return part === false || part === undefined ? '' : escapeHtml(String(part));
}

/** A template in which every value is text, unless it is itself the result of this tag. */
export const html = (markup: TemplateStringsArray, ...parts: Part[]): Html =>
  new Html(markup.map((piece, index) => piece + render(parts[index])).join(''));
