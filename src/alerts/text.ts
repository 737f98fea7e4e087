/** The start of the text, in at most `limit` UTF-16 units and with no character cut in half. */
export const headOf = (text: string, limit: number): string =>
  text.length <= limit ? text : `${text.slice(0, limit - 1).replace(/[\uD800-\uDBFF]$/, '')}…`;

/** Like `headOf`, for the end. */
export const tailOf = (text: string, limit: number): string =>
  text.length <= limit ? text : `…${text.slice(1 - limit).replace(/^[\uDC00-\uDFFF]/, '')}`;

export const oneLine = (text: string): string => text.replace(/[\s\p{Cc}]+/gu, ' ').trim();
