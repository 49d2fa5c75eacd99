// The tree, as a table with self and total.

import { element, fill } from '../app/dom.js';
import { formatCount, formatPercent } from '../app/format.js';
import { ROWS_AT_ONCE, listRows } from './rows.js';
import { changeOf } from './tree.js';
import { directionOf, formatChange, originOf } from './words.js';

/**
 * @typedef {import('./rows.js').Row} Row
 * @typedef {import('./words.js').Scene} Scene
 */

const INDENT_PIXELS = 12;
const TITLES = ['Total', '%', 'Self', '%'];
const COMPARED_TITLES = ['Baseline', 'Total', 'Change', 'Baseline', 'Self', 'Change'];

/**
 * @param {Scene} scene
 * @param {import('./tree.js').Call} call
 */
function figureCells({ tree, formatWeight }, call) {
  const { root } = tree;
  /** @type {(text: string, style?: string) => HTMLElement} */
  const cell = (text, style) => element('td', { class: style }, text);
  return /** @type {const} */ (['total', 'self']).flatMap((figure) => {
    const before = figure === 'total' ? call.baseTotal : call.baseSelf;
    const faint = call[figure] || before ? '' : 'nought';
    const now = cell(formatPercent(call[figure], root.total), faint);
    if (!tree.compared) return [cell(formatWeight(call[figure]), faint), now];
    const change = changeOf(tree, call, figure);
    return [cell(formatPercent(before, root.baseTotal), faint), now, cell(formatChange(change), directionOf(change))];
  });
}

/**
 * @param {Scene} scene
 * @param {Row} row
 */
function createRow(scene, { call, open, more }) {
  const level = call.depth - scene.zoomed.depth + (more ? 1 : 0);
  const { frame } = call;
  const label = more
    ? [element('span', { class: 'more' }, `Show more (${formatCount(more)} left)`)]
    : [element(scene.matches?.has(frame) ? 'mark' : 'bdi', {}, frame.name), element('span', { class: frame.kernel ? 'badge' : 'muted' }, originOf(scene.tree, call))];
  const name = element('td', { class: 'name' }, ...label);
  name.style.paddingLeft = `${INDENT_PIXELS * (level + 1)}px`;
  const figures = more ? [element('td', { colspan: (scene.tree.compared ? COMPARED_TITLES : TITLES).length })] : figureCells(scene, call);
  return element('tr', { tabindex: -1, 'aria-level': level + 1, 'aria-expanded': open !== null && String(open) }, ...figures, name);
}

/** @param {import('./flames.js').Listeners} listeners */
export function createTable({ onZoom, onPoint }) {
  const [head, body] = [element('tr'), element('tbody')];
  const view = element('table', { class: 'calls', role: 'treegrid', 'aria-label': 'Call tree' }, element('thead', {}, head), body);
  /** @type {import('./rows.js').Choices} */
  const choices = { opened: new Map(), listed: new Map() };
  /** @type {Row[]} */
  let rows = [];
  /** @type {Scene} */
  let shown;

  /** @param {EventTarget | null} target */
  function indexOf(target) {
    return target instanceof Element && body.contains(target) ? (target.closest('tr')?.sectionRowIndex ?? -1) : -1;
  }

  /** @param {number} index The row that keeps the keyboard, if the table has it. */
  function draw(index) {
    const hadFocus = body.contains(document.activeElement);
    rows = listRows(shown, choices);
    body.replaceChildren(...rows.map((row) => createRow(shown, row)));
    body.rows[index].tabIndex = 0;
    if (hadFocus) body.rows[index].focus({ preventScroll: true });
  }

  /** @param {number} index */
  function toggle(index) {
    const { call, open, more } = rows[index];
    if (more) choices.listed.set(call, (choices.listed.get(call) ?? ROWS_AT_ONCE) + ROWS_AT_ONCE);
    else if (open === null) return;
    else choices.opened.set(call, !open);
    draw(index);
  }

  body.addEventListener('click', ({ target }) => {
    if (indexOf(target) >= 0 && getSelection()?.isCollapsed) toggle(indexOf(target));
  });
  body.addEventListener('pointerover', ({ target }) => indexOf(target) >= 0 && onPoint(rows[indexOf(target)].call));
  body.addEventListener('focusin', ({ target }) => {
    body.querySelector('[tabindex="0"]')?.setAttribute('tabindex', '-1');
    body.rows[indexOf(target)].tabIndex = 0;
    onPoint(rows[indexOf(target)].call);
  });
  body.addEventListener('keydown', (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { key } = event;
    const index = indexOf(event.target);
    const { call, open, more } = rows[index];
    /** @type {Record<string, number>} */
    const moves = {
      ArrowUp: index - 1,
      ArrowDown: index + 1,
      ArrowLeft: rows.findIndex((row) => row.call === (more ? call : call.parent)),
      ArrowRight: open ? index + 1 : index,
      Home: 0,
      End: rows.length - 1,
    };
    if (key === ' ' || (key === 'Enter' && more) || (key === 'ArrowLeft' && open) || (key === 'ArrowRight' && open === false)) toggle(index);
    else if (key === 'Enter') onZoom(call);
    else if (key in moves) body.rows[moves[key]]?.focus();
    else return;
    event.preventDefault();
  });

  /** @param {Scene} scene */
  function show(scene) {
    shown = scene;
    choices.opened.clear();
    choices.listed.clear();
    const titles = (scene.tree.compared ? COMPARED_TITLES : TITLES).map((title) => element('th', { scope: 'col' }, title));
    fill(head, ...titles, element('th', { scope: 'col', class: 'name' }, 'Function'));
    draw(0);
  }

  return { view, show, focus: () => body.rows[0]?.focus() };
}
