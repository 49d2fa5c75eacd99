// The flame graph, with the root on top. Each box is an element with its name as text.

import { element } from '../app/dom.js';
import { formatCounted } from '../app/format.js';
import { layOutFlames } from './boxes.js';
import { changeOf, leadsToMatch } from './tree.js';
import { describeCall, directionOf, formatChange } from './words.js';

/**
 * @typedef {import('./tree.js').Call} Call
 * @typedef {import('./boxes.js').Box} Box
 * @typedef {import('./words.js').Scene} Scene
 * @typedef {{onZoom: (call: Call) => void, onPoint: (call: Call) => void}} Listeners
 */

const ROW_PIXELS = 21;
const TEXT_PIXELS = 24;
const FIGURE_PIXELS = 150;
const SHADES = 4;
/** The changes of share at which the colour deepens. */
const STRENGTHS = [0.01, 0.05, 0.15];

/**
 * @param {Scene} scene
 * @param {Box} box
 * @param {number} pixels
 */
function createBox(scene, { call, left, width, narrow }, pixels) {
  const { tree, zoomed, matches } = scene;
  const made = document.createElement('div');
  // Through the object model, since the content security policy forbids a style attribute.
  made.style.left = `${100 * left}%`;
  made.style.width = `${100 * width}%`;
  made.style.top = `${ROW_PIXELS * (call.depth + (narrow ? 1 : 0))}px`;
  if (matches) made.classList.add((narrow ? narrow.some(leadsToMatch) : matches.has(call.frame)) ? 'match' : 'other');
  if (narrow) {
    made.classList.add('narrow');
    made.ariaHidden = 'true';
    made.title = `${formatCounted(narrow.length, 'function')} too narrow to draw. Zoom in, or see the tree.`;
    return made;
  }
  const change = changeOf(tree, call);
  const direction = tree.compared ? directionOf(change) : 'plain';
  const shade = tree.compared ? STRENGTHS.filter((least) => Math.abs(change) >= least).length : call.frame.hash % SHADES;
  made.classList.add(direction, `shade${shade}`, call.frame.kernel ? 'kernel' : 'user');
  made.classList.toggle('above', call.depth < zoomed.depth);
  made.role = 'treeitem';
  made.tabIndex = -1;
  made.ariaLevel = String(call.depth + 1);
  const name = `${call.frame.name}${call.frame.kernel ? ' [k]' : ''}`;
  made.ariaLabel = `${name}: ${describeCall(scene, call)}`;
  const sign = direction === 'grew' || direction === 'shrank' ? formatChange(change) : '';
  // Where there is little room, the arrow stands alone and leaves the rest to the name.
  if (width * pixels >= TEXT_PIXELS) made.textContent = `${width * pixels < FIGURE_PIXELS ? sign.charAt(0) : sign}${sign && ' '}${name}`;
  return made;
}

/** @param {Listeners} listeners */
export function createFlames({ onZoom, onPoint }) {
  const view = element('div', { class: 'flames', role: 'tree', 'aria-label': 'Flame graph' });
  /** @type {Map<unknown, Box>} By element. */
  let drawn = new Map();
  /** @type {Map<Call, HTMLElement>} */
  let elements = new Map();
  /** @type {Scene | null} */
  let shown = null;
  let pixels = 0;

  /**
   * Where the keyboard goes from a call.
   * @param {Call} call
   * @param {string} key
   */
  function neighbourOf(call, key) {
    const calls = [...elements.keys()];
    const row = calls.filter(({ depth }) => depth === call.depth);
    const later = [...calls.slice(calls.indexOf(call) + 1), ...calls];
    /** @type {Record<string, Call | null | undefined>} */
    const targets = {
      ArrowUp: call.parent,
      ArrowDown: calls.find(({ parent }) => parent === call),
      ArrowLeft: row[row.indexOf(call) - 1],
      ArrowRight: row[row.indexOf(call) + 1],
      Home: calls[0],
      n: later.find(({ frame }) => shown?.matches?.has(frame)),
    };
    return key in targets ? (targets[key] ?? call) : null;
  }

  /** @param {Scene} scene */
  function show(scene) {
    const focused = drawn.get(document.activeElement)?.call;
    const rezoomed = shown?.zoomed.id !== scene.zoomed.id;
    shown = scene;
    pixels = view.clientWidth;
    const boxes = layOutFlames(scene.tree, scene.zoomed, pixels);
    const made = boxes.map((box) => createBox(scene, box, pixels));
    drawn = new Map(boxes.map((box, index) => [made[index], box]));
    elements = new Map(boxes.flatMap((box, index) => (box.narrow ? [] : [[box.call, made[index]]])));
    view.replaceChildren(...made);
    view.style.height = `${ROW_PIXELS * (2 + Math.max(...boxes.map(({ call }) => call.depth)))}px`;
    const current = (focused && elements.get(focused)) ?? made[scene.zoomed.depth];
    current.tabIndex = 0;
    if (rezoomed) made[scene.zoomed.depth].scrollIntoView({ block: 'nearest' });
    if (focused) current.focus();
  }

  view.addEventListener('click', ({ target }) => {
    const box = drawn.get(target);
    if (box) onZoom(box.call);
  });
  view.addEventListener('pointerover', ({ target }) => {
    const box = drawn.get(target);
    if (box && !box.narrow) onPoint(box.call);
  });
  view.addEventListener('focusin', ({ target }) => {
    const box = drawn.get(target);
    if (!box) return;
    view.querySelector('[tabindex="0"]')?.setAttribute('tabindex', '-1');
    elements.get(box.call)?.setAttribute('tabindex', '0');
    onPoint(box.call);
  });
  view.addEventListener('keydown', (event) => {
    const call = drawn.get(event.target)?.call;
    if (!call || event.altKey || event.ctrlKey || event.metaKey) return;
    const next = neighbourOf(call, event.key);
    if (next) elements.get(next)?.focus();
    else if (event.key === 'Enter' || event.key === ' ') onZoom(call);
    else return;
    event.preventDefault();
  });
  new ResizeObserver(() => requestAnimationFrame(() => shown && view.clientWidth && view.clientWidth !== pixels && show(shown))).observe(view);

  return { view, show, focus: () => shown && elements.get(shown.zoomed)?.focus() };
}
