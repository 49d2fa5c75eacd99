// A trace's spans as the rows of a waterfall. src/output/trace/text.c folds alike for the terminal.

/**
 * @typedef {import('../types.js').Span} Span
 * @typedef {{spans: Span[], depth: number, key: string, open: boolean}} Row Several spans are repeats; once `open`, each follows in a row of its own.
 */

/** @param {Span} span */
export function hasFailed(span) {
  return Boolean(span.status === null || span.error || span.abandoned || span.refused_login);
}

/**
 * @template Key
 * @param {Span[]} spans
 * @param {(span: Span) => Key} keyOf
 */
function groupBy(spans, keyOf) {
  /** @type {Map<Key, Span[]>} */
  const groups = new Map();
  for (const span of spans) groups.get(keyOf(span))?.push(span) ?? groups.set(keyOf(span), [span]);
  return groups;
}

/**
 * Repeats open where they hold the chosen span, or the way to it.
 * @param {Span[]} spans
 * @param {string} chosen A span's id.
 * @param {Set<string>} opened The keys of the rows that the reader has opened.
 */
export function foldRows(spans, chosen, opened) {
  const children = groupBy(spans, (span) => span.parent);
  const parents = new Map(spans.map((span) => [span.id, span.parent]));
  const way = new Set();
  for (let /** @type {string | null | undefined} */ id = chosen; id && !way.has(id); id = parents.get(id)) way.add(id);
  /** @type {(siblings: Span[], depth: number) => Row[]} */
  const rowsOf = (siblings, depth) =>
    [...groupBy(siblings, (span) => JSON.stringify([span.edge, span.endpoint, span.status, span.certain, hasFailed(span)])).values()].flatMap((alike) => {
      const key = `${alike[0].id}x${alike.length}`;
      const open = alike.length > 1 && (opened.has(key) || alike.some(({ id }) => way.has(id)));
      const below = open ? alike.flatMap((span) => rowsOf([span], depth + 1)) : rowsOf(alike.flatMap(({ id }) => children.get(id) ?? []), depth + 1);
      return [{ spans: alike, depth, key, open }, ...below];
    });
  return rowsOf(children.get(null) ?? [], 0);
}
