/** A word for a command that a person will paste into a shell. */
export const shellWord = (text: string): string =>
  /^[\p{L}\p{N}_.:/=+@-]+$/u.test(text) ? text : `'${text.replace(/\p{Cc}+/gu, ' ').replaceAll("'", "'\\''")}'`;
