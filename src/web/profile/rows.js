// Which rows the tree shows.

import { childrenOf, leadsToMatch, sizeOf } from './tree.js';

/**
 * @typedef {import('./tree.js').Call} Call
 * @typedef {object} Row
 * @property {Call} call
 * @property {boolean | null} open Null if it calls nothing.
 * @property {number} more If not 0, the row stands for this many children of `call` that are not listed.
 * @typedef {{opened: Map<Call, boolean>, listed: Map<Call, number>}} Choices What the reader opened, closed and asked more of.
 */

export const ROWS_AT_ONCE = 50;
/** At first a call is open if a child has this share of the zoomed one, or if it leads to a match, while the rows are few. */
const OPEN_SHARE = 0.02;
const OPEN_ROWS = 300;

/**
 * @param {Pick<import('./words.js').Scene, 'tree' | 'zoomed' | 'matches'>} scene
 * @param {Choices} choices What is open at first is added to them, so that it stays so when others open or close.
 */
export function listRows({ tree, zoomed, matches }, { opened, listed }) {
  /** @type {Row[]} */
  const rows = [];
  /**
   * @param {Call} call
   * @param {boolean} seeking Whether only the paths to matches are listed.
   */
  function add(call, seeking) {
    const all = childrenOf(tree, call);
    const leading = seeking ? all.filter(leadsToMatch) : [];
    const children = leading.length && !matches?.has(call.frame) ? leading : all;
    const wanted = matches?.size ? leading.length > 0 : all.length > 0 && sizeOf(tree, all[0]) >= OPEN_SHARE * sizeOf(tree, zoomed);
    const open = opened.get(call) ?? (call === zoomed || (wanted && rows.length < OPEN_ROWS));
    opened.set(call, open);
    rows.push({ call, open: children.length ? open : null, more: 0 });
    if (!open) return;
    const count = listed.get(call) ?? ROWS_AT_ONCE;
    for (const child of children.slice(0, count)) add(child, leading.length > 0);
    if (children.length > count) rows.push({ call, open: null, more: children.length - count });
  }
  add(zoomed, Boolean(matches?.size));
  return rows;
}
