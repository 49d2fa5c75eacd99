// A loaded profile: the controls that change how it shows, its flame graph or tree, and the line that reads out one function.

import { element, fill, setText } from '../app/dom.js';
import { formatPercent } from '../app/format.js';
import { createFlames } from './flames.js';
import { kindOf, weightFormat } from './kinds.js';
import { createMenu } from './menu.js';
import { createTable } from './table.js';
import { buildTree, callAboveMatches, findCall, matchesOutside, processesOf, search } from './tree.js';
import { describeCall, originOf } from './words.js';

/**
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').Profile} Profile
 * @typedef {{go: (change: Partial<Place>) => void, adjust: (change: Partial<Place>) => void}} Moves
 */

const ID_RADIX = 36;
const HINTS = {
  flames: 'Callers are above, and width is share. Click or Enter zooms, Esc zooms out, arrows move, N goes to the next match.',
  tree: 'Total includes what a function calls, and self does not. Click or ← → closes and opens, Enter zooms, Esc zooms out.',
  compared: 'A change is one of share since the baseline, in percentage points.',
};

/**
 * @param {Profile} profile
 * @param {Place} place
 */
export function weighedBy(profile, place) {
  return place.by === 'count' ? 'count' : kindOf(profile).by;
}

/** @param {boolean} compared */
function legendOf(compared) {
  const keys = compared
    ? [['grew shade2', '▲ grew'], ['shrank shade2', '▼ shrank'], ['same', 'same']]
    : [['plain user shade1', 'user'], ['plain kernel shade1', 'kernel [k]']];
  return keys.map(([style, label]) => element('span', { class: style }, label));
}

/**
 * "33.5% matched, all outside the zoom".
 * @param {import('./tree.js').Tree} tree
 * @param {ReturnType<typeof search>} matched
 * @param {import('./tree.js').Stack[]} outside
 */
function describeMatches({ root, compared }, matched, outside) {
  if (!matched.total && !matched.baseTotal) return 'No match';
  const shares = `${compared ? `${formatPercent(matched.baseTotal, root.baseTotal)} → ` : ''}${formatPercent(matched.total, root.total)} matched`;
  if (!outside.length) return shares;
  return `${shares}, ${outside.length === matched.stacks ? 'all' : 'some'} outside the zoom`;
}

/** @param {Moves} moves */
export function createViewer({ go, adjust }) {
  /** @type {import('./words.js').Scene | null} */
  let scene = null;
  /** @type {{place: Place, profile: Profile, base: Profile | null} | null} */
  let last = null;
  /** @type {import('./flames.js').Listeners} */
  const listeners = { onZoom: (call) => go({ zoom: call.parent ? call.id.toString(ID_RADIX) : '' }), onPoint: readOut };
  const [flames, table] = [createFlames(listeners), createTable(listeners)];
  const toggles = [['', 'Flame graph'], ['tree', 'Tree']].map(([show, label]) =>
    element('button', { type: 'button', value: show, onclick: () => go({ show }) }, label));
  const weight = createMenu('By', (by) => go({ by }));
  const process = createMenu('Process', (pid) => go({ pid }));
  const find = element('input', { type: 'search', 'aria-label': 'Find a function', placeholder: 'Find a function  ( / )', autocomplete: 'off', spellcheck: 'false' });
  const found = element('span', { class: 'muted', role: 'status' });
  const lead = element('button', { type: 'button', onclick: showMatches }, 'Show the matches');
  const reset = element('button', { type: 'button', onclick: () => [go({ zoom: '' }), chart().focus()] }, 'Reset zoom');
  const legend = element('span', { class: 'legend' });
  const canvas = element('div', { class: 'canvas' });
  const [name, figures] = [element('p', { class: 'function' }), element('p', { class: 'muted' })];
  const view = element('div', { class: 'viewer' },
    element('div', { class: 'actions' },
      element('span', { class: 'toggle', role: 'group', 'aria-label': 'Show as' }, ...toggles), weight.view, process.view, find, found, lead, reset),
    canvas,
    element('footer', {}, name, figures, legend));

  function chart() {
    return last?.place.show === 'tree' ? table : flames;
  }

  function showMatches() {
    if (!scene?.matches) return;
    listeners.onZoom(callAboveMatches(scene.tree, scene.matches));
    chart().focus();
    canvas.querySelector('.match, mark')?.scrollIntoView({ block: 'nearest' });
  }

  /** @param {import('./tree.js').Call} call */
  function readOut(call) {
    if (!scene) return;
    fill(name, element('bdi', {}, call.frame.name), element('span', { class: 'muted' }, originOf(scene.tree, call)));
    name.title = call.frame.name;
    setText(figures, describeCall(scene, call));
  }

  /**
   * @param {Place} place
   * @param {Profile} profile
   */
  function showControls(place, profile) {
    const processes = processesOf(profile, weighedBy(profile, place));
    const whole = processes.reduce((sum, each) => sum + each.weight, 0);
    const options = processes.filter(({ pid }) => pid).map((each) => [String(each.pid), `${each.name}, pid ${each.pid} (${formatPercent(each.weight, whole)})`]);
    process.show([['', 'All'], ...options], place.pid);
    process.view.hidden = !options.length && !place.pid;
    const { by } = kindOf(profile);
    weight.show([['', `${by[0].toUpperCase()}${by.slice(1)}`], ['count', 'Count']], place.by === 'count' ? 'count' : '');
    weight.view.hidden = by === 'count';
    for (const toggle of toggles) toggle.ariaPressed = String((toggle.value === 'tree') === (place.show === 'tree'));
    if (find.value !== place.find) find.value = place.find;
  }

  /**
   * @param {Place} place
   * @param {Profile} profile
   * @param {Profile | null} base
   */
  function show(place, profile, base) {
    const before = last;
    /** @param {(keyof Place)[]} keys */
    const changed = (...keys) => before?.profile !== profile || before.base !== base || keys.some((key) => before.place[key] !== place[key]);
    if (!changed('by', 'pid', 'show', 'find', 'zoom')) return;
    last = { place, profile, base };
    const by = weighedBy(profile, place);
    const tree = !scene || changed('by', 'pid') ? buildTree(profile, base, { by, pid: Number(place.pid) || 0 }) : scene.tree;
    const { root } = tree;
    const matched = search(tree, place.find);
    const zoomed = place.zoom ? findCall(tree, parseInt(place.zoom, ID_RADIX)) : root;
    scene = { tree, zoomed, matches: place.find ? matched.frames : null, formatWeight: weightFormat(profile, by) };
    showControls(place, profile);
    const outside = matched.stacks ? matchesOutside(tree, zoomed) : [];
    setText(found, place.find && describeMatches(tree, matched, outside));
    found.className = outside.length ? 'warning' : 'muted';
    lead.hidden = !outside.length;
    reset.hidden = zoomed === root;
    fill(legend, ...(chart() === flames ? legendOf(tree.compared) : []));
    fill(name, element('span', { class: 'muted' }, chart() === flames ? HINTS.flames : HINTS.tree));
    name.title = '';
    setText(figures, base ? `${HINTS.compared}${chart() === flames ? ' Width is both shares together.' : ''}` : '');
    if (!root.total) return fill(canvas, element('p', { class: 'empty' }, 'This process has no stacks in this profile. Choose another, or All.'));
    if (canvas.firstChild !== chart().view) fill(canvas, chart().view);
    if (changed('show') || (chart() === table && changed('zoom', 'find'))) canvas.scrollTo(0, 0);
    chart().show(scene);
  }

  find.addEventListener('input', () => adjust({ find: find.value }));
  find.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter' || event.isComposing) return;
    event.preventDefault();
    chart().focus();
  });
  document.addEventListener('keydown', (event) => {
    if (!view.checkVisibility() || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
    if (event.target instanceof Element && event.target.matches('input, select')) return;
    if (event.key === '/') find.select();
    else if (event.key === 'Escape' && scene?.zoomed.parent) listeners.onZoom(scene.zoomed.parent);
    else return;
    event.preventDefault();
  });
  return { view, show };
}
