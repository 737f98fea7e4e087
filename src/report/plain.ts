import { stripVTControlCharacters } from 'node:util';

/** Users' text without anything that a terminal would obey, or that reverses the text around it. */
export const plain = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/\r\n?/g, '\n')
    .replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '');

export const oneLine = (text: string): string => plain(text).replace(/\s*\n\s*|\t/g, ' ');
