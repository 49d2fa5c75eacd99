// Keeps the drawing equal to the latest topology.

import { svg } from '../app/dom.js';
import { compareTrouble, failuresOf } from '../app/trouble.js';
import { PITCH, ROW_HEIGHT, centreOf, compareIds, hexagonPath } from './grid.js';
import { withAgreedHostnames } from './labels.js';
import { createLayout } from './layout.js';
import { routeEdges } from './routes.js';
import { createEdgeShape, createNodeShape } from './shapes.js';

/** @typedef {import('./shapes.js').Shape} Shape */

const BACKDROP_REACH = 60_000;

/** The empty comb behind the map. */
function backdrop() {
  const height = 2 * ROW_HEIGHT * PITCH;
  const centres = [[0, 0], [PITCH, 0], [PITCH / 2, height / 2], [0, height], [PITCH, height]];
  const d = centres.map(([x, y]) => hexagonPath(PITCH / 2 / ROW_HEIGHT - 3, { x, y })).join('');
  const side = 2 * BACKDROP_REACH;
  return svg('g', { class: 'comb-backdrop', 'aria-hidden': 'true' },
    svg('pattern', { id: 'comb-pattern', patternUnits: 'userSpaceOnUse', width: PITCH, height }, svg('path', { d })),
    svg('rect', { x: -BACKDROP_REACH, y: -BACKDROP_REACH, width: side, height: side, fill: 'url(#comb-pattern)' }));
}

/** The value for a key that is known to be there. @template T @param {Map<string, T>} map @param {string} key */
function known(map, key) {
  return /** @type {T} */ (map.get(key));
}

/** The shapes for `items`, in their order: old ones are kept, missing ones made, and the others removed.
 * @template {Shape} Made
 * @param {Map<string, Made>} shapes @param {{id: string}[]} items @param {(id: string) => Made} create */
function reconcile(shapes, items, create) {
  const next = new Map(items.map(({ id }) => [id, shapes.get(id) ?? create(id)]));
  for (const [id, shape] of shapes) {
    if (next.has(id)) continue;
    shape.control.remove();
    shape.trim.remove();
  }
  return next;
}

/** @param {SVGGElement} world */
export function createScene(world) {
  const layers = {
    arrows: svg('g', { 'aria-hidden': 'true' }),
    failingArrows: svg('g', { 'aria-hidden': 'true' }),
    cells: svg('g', { role: 'group', 'aria-label': 'Nodes' }),
    callouts: svg('g', { 'aria-hidden': 'true' }),
    handles: svg('g', { role: 'group', 'aria-label': 'Edges' }),
  };
  world.append(backdrop(), ...Object.values(layers));
  let layout = createLayout();
  /** The graph that `layout` began with, for as long as it has seen no other. */
  let laidOut = '';
  /** @type {WeakMap<Element, Shape>} */
  const owners = new WeakMap();
  /** @type {Map<string, import('./routes.js').Route>} */
  let routes = new Map();
  let routed = '';

  /** @template {Shape} Made @param {Made} shape */
  function own(shape) {
    owners.set(shape.control, shape).set(shape.trim, shape);
    return shape;
  }

  const scene = {
    /** @type {Map<string, ReturnType<typeof createNodeShape>>} */
    nodes: new Map(),
    /** @type {Map<string, ReturnType<typeof createEdgeShape>>} Those with most failures come first. */
    edges: new Map(),

    /** @returns {Shape[]} */
    shapes: () => [...scene.nodes.values(), ...scene.edges.values()],

    /** The shape that an event's target is part of. @param {EventTarget | null} target */
    shapeOf(target) {
      const part = target instanceof Element && target.closest('.comb-node, .comb-edge, .comb-arrow');
      return part ? owners.get(part) : undefined;
    },

    /**
     * @param {import('../types.js').Topology} topology
     * @param {boolean} afresh Whether the cells depend on this topology alone, and not on those drawn before.
     */
    draw(topology, afresh) {
      const nodes = new Map(withAgreedHostnames(topology).map((node) => [node.id, node]));
      const edges = topology.edges.filter((edge) => nodes.has(edge.source) && nodes.has(edge.target)).sort(compareIds);
      const graph = afresh ? JSON.stringify([[...nodes.keys()].sort(), edges.map((edge) => edge.id)]) : '';
      if (afresh && graph !== laidOut) layout = createLayout();
      laidOut = graph;
      const cells = layout.place(topology);
      const structure = JSON.stringify([[...cells], edges.map((edge) => [edge.id, edge.source, edge.target])]);
      if (structure !== routed) routes = routeEdges(edges, cells);
      routed = structure;

      edges.sort(compareTrouble);
      const failing = new Set(edges.filter(failuresOf).map((edge) => edge.target));
      scene.nodes = reconcile(scene.nodes, [...nodes.values()], (id) => own(createNodeShape(id, layers)));
      scene.edges = reconcile(scene.edges, edges, (id) => own(createEdgeShape(id, layers)));
      for (const [id, node] of nodes) known(scene.nodes, id).draw(node, centreOf(known(cells, id)), failing.has(id));
      for (const edge of edges) {
        known(scene.edges, edge.id).draw(edge, known(routes, edge.id), known(nodes, edge.source), known(nodes, edge.target));
      }
    },
  };
  return scene;
}
