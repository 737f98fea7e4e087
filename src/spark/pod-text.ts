// In a container's command, arguments and environment, the kubelet replaces `$(NAME)` and folds `$$` to `$`.

/** What to write in a pod so that the container gets `text`. */
export const toPodText = (text: string): string => text.replace(/\$(?=[$(])/g, '$$$$');

/** What the container gets, or undefined when that depends on a variable. */
export const fromPodText = (podText: string): string | undefined =>
  /\$\([\w.-]+\)/.test(podText.replaceAll('$$', ' ')) ? undefined : podText.replaceAll('$$', '$');

/** Spark trims these from each value in a properties file: control characters and spaces, but not line ends. */
export function isPadded(value: string): boolean {
  const isTrimmed = (character: string) => character !== '' && character <= ' ' && !'\r\n'.includes(character);
  return isTrimmed(value.charAt(0)) || isTrimmed(value.slice(-1));
}
