// The map: a hexagon for each node and an arrow for each edge, with selection, search and focus.

import { element, setText, svg } from '../app/dom.js';
import { createCamera } from './camera.js';
import { PITCH, RADIUS, ROW_HEIGHT, boxAround } from './grid.js';
import { KEYS_HELP, createKeys } from './keys.js';
import { findMatches } from './labels.js';
import { createLegend, createTooltip, createZoomButtons } from './overlays.js';
import { createScene } from './scene.js';
import { flagShape, setAttribute } from './shapes.js';

/** @typedef {import('../types.js').Selection} Selection */
/** @typedef {import('../types.js').Topology} Topology */
/** @typedef {import('./camera.js').FramedView} View */
/** @typedef {import('./shapes.js').Shape} Shape */
/** @typedef {ReturnType<typeof createScene>} Scene */
/**
 * @typedef {object} Honeycomb None of these calls `onSelect`.
 * @property {(topology: Topology, how?: {still?: boolean, keepsView?: boolean}) => void} update A `still` window's
 *   picture is the same for everybody. Unless it `keepsView`, a zoomed view follows the nodes that this moves.
 * @property {(selection: Selection | null) => void} select
 * @property {(text: string) => void} search Highlights what matches.
 * @property {(nodeId: string | null) => void} focus Shows only that node and its neighbours.
 * @property {(view: View | null) => void} setView Null means "fit".
 * @property {() => void} fit Also calls `onView(null)`.
 */

/** More names than this, in large, would cover the map. */
const CALLOUTS = 16;

/** A shape and what it touches: an edge's ends, or a node's edges and neighbours.
 * @param {Scene} scene @param {Shape | undefined} shape @returns {Set<Shape | undefined>} */
function surroundings(scene, shape) {
  if (!shape) return new Set();
  const edges = shape.kind === 'edge' ? [shape] : [...scene.edges.values()].filter((edge) => edge.ends.includes(shape.id));
  return new Set([shape, ...edges, ...edges.flatMap((edge) => edge.ends.map((id) => scene.nodes.get(id)))]);
}

/** @param {Shape} node @param {Shape[]} marks Failing edges. */
function freerSide({ at }, marks) {
  const close = marks.filter((mark) => Math.hypot(mark.at.x - at.x, mark.at.y - at.y) < 1.5 * PITCH);
  return close.reduce((sum, mark) => sum + Math.sign(Math.round((mark.at.y - at.y) / RADIUS)), 0) < 0 ? 'below' : 'above';
}

/** Names the notable nodes in large, each on a side where it covers no other such name.
 * @param {Scene} scene @param {string[]} first The ids of those that come before all. @param {(node: Shape) => boolean} isNotable */
function callOutNames(scene, first, isNotable) {
  const marks = [...scene.edges.values()].filter((edge) => edge.control.classList.contains('failing'));
  const isFirst = (/** @type {Shape} */ node) => first.includes(node.id);
  /** @type {import('./grid.js').Point[]} */
  const placed = [];
  for (const node of [...scene.nodes.values()].sort((a, b) => Number(isFirst(b)) - Number(isFirst(a)))) {
    /** @type {('above' | 'below')[]} */
    const sides = placed.length < CALLOUTS && (isFirst(node) || isNotable(node)) ? [freerSide(node, marks), 'above', 'below'] : [];
    // Between two rows, where a name below the one would meet a name above the other.
    const spot = (/** @type {string} */ side) => ({ x: node.at.x, y: node.at.y + ((side === 'below' ? 1 : -1) * ROW_HEIGHT * PITCH) / 2 });
    const side = sides.find((each) => placed.every(({ x, y }) => Math.abs(y - spot(each).y) > RADIUS || Math.abs(x - node.at.x) > 2.75 * PITCH));
    node.callOut(side ?? null);
    if (side) placed.push(spot(side));
  }
}

/** @param {Scene} scene @param {{selected?: Shape, focused?: Shape, matches: ReturnType<typeof findMatches> | null}} state */
function emphasise(scene, { selected, focused, matches }) {
  const kept = surroundings(scene, focused);
  const near = surroundings(scene, selected);
  for (const shape of scene.shapes()) {
    const match = Boolean(matches?.[shape.kind === 'node' ? 'nodes' : 'edges'].has(shape.id));
    flagShape(shape, 'away', kept.size > 0 && !kept.has(shape) && !(selected?.kind === 'edge' && near.has(shape)) && shape !== selected);
    flagShape(shape, 'match', match);
    flagShape(shape, 'faded', matches !== null && !match && !near.has(shape));
    flagShape(shape, 'near', near.has(shape));
    flagShape(shape, 'selected', shape === selected);
    setAttribute(shape.control, 'aria-pressed', String(shape === selected));
  }
  callOutNames(scene, selected?.ends ?? [], (node) => {
    if (matches) return matches.nodes.has(node.id);
    return kept.size > 0 ? kept.has(node) : node.control.classList.contains('failing');
  });
}

/** @param {Shape[]} shapes */
function boxOfShapes(shapes) {
  return boxAround(shapes.flatMap(({ kind, at }) => (kind === 'edge' ? [at] : [-RADIUS, RADIUS].map((step) => ({ x: at.x + step, y: at.y + step })))), 16);
}

/**
 * @param {HTMLElement} container Needs a size of its own; the map fills it.
 * @param {{onSelect: (selection: Selection | null) => void, onView: (view: View | null) => void}} listeners
 * @returns {Honeycomb}
 */
export function createHoneycomb(container, { onSelect, onView }) {
  const world = svg('g');
  const frame = svg('svg', { class: 'comb-frame', role: 'group', 'aria-label': 'Honeycomb', 'aria-describedby': 'comb-keys', tabindex: -1 }, world);
  const found = element('p', { class: 'comb-found', 'aria-live': 'polite' });
  const root = element('div', { class: 'comb' }, frame, found, createLegend(), element('p', { id: 'comb-keys' }, KEYS_HELP));
  container.append(root);
  const scene = createScene(world);
  const camera = createCamera(frame, world, onView);
  const keys = createKeys(frame, scene, camera, choose);
  root.append(createZoomButtons(camera));
  const showTooltip = createTooltip(root);

  /** @type {{graph: Pick<Topology, 'nodes' | 'edges'>, still: boolean, selection: Selection | null, query: string, focusId: string | null}} */
  const state = { graph: { nodes: [], edges: [] }, still: false, selection: null, query: '', focusId: null };
  /** @type {Set<Shape | undefined>} */
  let lit = new Set();
  /** @type {Shape | undefined} */
  let pointed;

  const selectedShape = () => (state.selection ? scene[state.selection.kind === 'node' ? 'nodes' : 'edges'].get(state.selection.id) : undefined);
  const findQuery = () => (state.query ? findMatches(state.graph, state.query) : null);

  /** @param {boolean} [refit] */
  function restyle(refit = false) {
    const matches = findQuery();
    emphasise(scene, { selected: selectedShape(), focused: scene.nodes.get(state.focusId ?? ''), matches });
    setText(found, matches ? `${matches.nodes.size} of ${scene.nodes.size} nodes and ${matches.edges.size} of ${scene.edges.size} edges match` : '');
    const shown = scene.shapes().filter((shape) => !shape.control.classList.contains('away'));
    root.classList.toggle('vacant', shown.length === 0);
    root.classList.toggle('crowded', shown.length > 250);
    camera.setContent(boxOfShapes(shown), refit || state.still);
    keys.setTabStops();
  }

  /** Lights up what the pointer or the focus is on. @param {Shape | undefined} shape */
  function point(shape) {
    pointed = shape?.control.isConnected ? shape : undefined;
    const next = surroundings(scene, pointed);
    for (const each of [...lit, ...next]) if (each) flagShape(each, 'lit', next.has(each));
    lit = next;
    showTooltip(pointed);
  }

  /** @param {Shape | undefined} shape */
  function choose(shape) {
    state.selection = shape ? { kind: shape.kind, id: shape.id } : null;
    restyle();
    point(undefined);
    onSelect(state.selection);
  }

  frame.addEventListener('click', (event) => {
    const shape = scene.shapeOf(event.target);
    shape?.control.focus({ preventScroll: true });
    if (shape || state.selection) choose(shape);
  });
  frame.addEventListener('pointerover', (event) => point(scene.shapeOf(event.target)));
  for (const type of ['pointerleave', 'focusout', 'wheel']) frame.addEventListener(type, () => point(undefined), { passive: true });
  frame.addEventListener('focusin', (event) => {
    const shape = scene.shapeOf(event.target);
    if (!shape?.control.matches(':focus-visible')) return;
    camera.reveal(boxOfShapes([shape]));
    point(shape);
  });

  return {
    update(topology, { still = false, keepsView = false } = {}) {
      const hadFocus = frame.contains(document.activeElement);
      const before = [...scene.nodes.values()].map((node) => ({ node, from: node.at }));
      Object.assign(state, { graph: topology, still });
      scene.draw(topology, still);
      const moves = before.filter(({ node }) => scene.nodes.has(node.id)).map(({ node, from }) => ({ from, to: node.at }));
      if (!keepsView) camera.follow(moves);
      restyle(moves.length * 2 < before.length);
      point(pointed);
      if (hadFocus && !frame.contains(document.activeElement)) frame.focus({ preventScroll: true });
    },
    select(selection) {
      state.selection = selection;
      restyle();
    },
    search(text) {
      const query = text.trim();
      const changed = query !== state.query;
      state.query = query;
      restyle();
      const ids = [...findQuery()?.nodes ?? []];
      const only = changed && ids.length === 1 && scene.nodes.get(ids[0]);
      if (only) camera.reveal(boxOfShapes([only]));
    },
    focus(nodeId) {
      const changed = nodeId !== state.focusId;
      state.focusId = nodeId;
      restyle(changed);
    },
    setView: camera.setView,
    fit: camera.fit,
  };
}
