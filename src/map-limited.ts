import pLimit from 'p-limit';

/** Like `Promise.all` over a map, with at most `atOnce` calls under way. */
export function mapLimited<Item, Result>(
  items: Iterable<Item>,
  atOnce: number,
  fn: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const limit = pLimit(atOnce);
  return Promise.all(Array.from(items, (item) => limit(fn, item)));
}
