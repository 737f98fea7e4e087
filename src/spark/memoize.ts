const MOST_ENTRIES = 2000;

/** Remembers recent results, since thousands of stages repeat the same keys and files. */
export function memoize<Result>(compute: (text: string) => Result): (text: string) => Result {
  const results = new Map<string, Result>();
  return (text) => {
    if (!results.has(text)) {
      if (results.size >= MOST_ENTRIES) results.clear();
      results.set(text, compute(text));
    }
    return results.get(text) as Result;
  };
}
