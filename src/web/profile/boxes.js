// Where the boxes of a flame graph go.

import { childrenOf, pathTo, sizeOf } from './tree.js';

/**
 * @typedef {import('./tree.js').Call} Call
 * @typedef {object} Box
 * @property {Call} call
 * @property {number} left From 0 to 1, like the width.
 * @property {number} width
 * @property {Call[] | null} narrow If set, the box stands for these children of `call`, each too narrow to draw.
 */

const MIN_PIXELS = 4;
export const MAX_BOXES = 2500;

/**
 * @param {import('./tree.js').Tree} tree
 * @param {Call} zoomed
 * @param {number} least The narrowest width.
 * @returns {Box[]} It gives up once there are too many.
 */
function place(tree, zoomed, least) {
  const whole = sizeOf(tree, zoomed);
  /** @type {Box[]} */
  const boxes = pathTo(zoomed).map((call) => ({ call, left: 0, width: 1, narrow: null }));
  /**
   * @param {Call} parent
   * @param {number} left
   */
  function placeChildren(parent, left) {
    const children = childrenOf(tree, parent);
    for (const [index, call] of children.entries()) {
      if (boxes.length > MAX_BOXES) return;
      const width = sizeOf(tree, call) / whole;
      if (width < least) {
        const narrow = children.slice(index);
        boxes.push({ call: parent, left, width: narrow.reduce((sum, each) => sum + sizeOf(tree, each), 0) / whole, narrow });
        return;
      }
      boxes.push({ call, left, width, narrow: null });
      placeChildren(call, left);
      left += width;
    }
  }
  placeChildren(zoomed, 0);
  return boxes;
}

/**
 * Each caller before its callees. The zoomed call and its callers take the whole width.
 * @param {import('./tree.js').Tree} tree
 * @param {Call} zoomed
 * @param {number} pixels
 */
export function layOutFlames(tree, zoomed, pixels) {
  for (let least = MIN_PIXELS / Math.max(pixels, MIN_PIXELS); ; least *= 1.5) {
    const boxes = place(tree, zoomed, least);
    if (boxes.length <= MAX_BOXES) return boxes;
  }
}
