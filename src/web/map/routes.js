// The curve of each edge: bent around other cells, apart from edges between the same two nodes, and with a handle
// (the spot that carries its mark and its keyboard focus) clear of cells and of other handles.

import { PITCH, RADIUS, compareIds, cellAt, cellKey, centreOf, clearance } from './grid.js';
import { least } from './layout.js';

/** @typedef {import('./grid.js').Cell} Cell */
/** @typedef {import('./grid.js').Point} Point */
/** @typedef {{id: string, source: string, target: string}} Link */
/** @typedef {(t: number) => Point} Curve From the caller's centre (0) to the callee's (1). */
/**
 * @typedef {object} Route
 * @property {Point[]} points From the caller's border to the callee's.
 * @property {Point} handle
 * @property {Point} mark Where a failure's mark goes: at the handle, or above an edge so short that it would hide it.
 */

const LANE = 28;
const BENDS = [0, 22, -22, 46, -46, 80, -80];
const HANDLE_SPOTS = [0.46, 0.38, 0.56, 0.28, 0.66, 0.18, 0.78, 0.1, 0.88];
const HANDLE_ROOM = 26;
const MARK_LIFT = 19;
const BORDER_GAP = 4;
const SEGMENTS = 24;

/** @param {Point} from @param {Point} to @param {number} bend How far its middle lies to one side. @returns {Curve} */
function arc(from, to, bend) {
  const x = to.x - from.x;
  const y = to.y - from.y;
  const length = Math.hypot(x, y);
  return (t) => {
    const side = (4 * t * (1 - t) * bend) / length;
    return { x: from.x + x * t - y * side, y: from.y + y * t + x * side };
  };
}

/** The angles of a hexagon's corners, beginning with those furthest from its edges.
 * @param {Point} centre @param {Point[]} neighbours @returns {number[]} */
function cornersByRoom(centre, neighbours) {
  const angles = neighbours.map((point) => Math.atan2(point.y - centre.y, point.x - centre.x));
  const crowding = (/** @type {number} */ corner) => Math.round(10 * Math.max(0.5, ...angles.map((angle) => Math.cos(angle - corner))));
  return [0, 2, 4, 3, 1, 5].map((step) => (step * Math.PI) / 3 - Math.PI / 2).sort((a, b) => crowding(a) - crowding(b));
}

/** A loop over one of a hexagon's corners; the seventh and later ones reach further.
 * @param {Point} centre @param {number[]} corners @param {number} index @returns {Curve} */
function loop(centre, corners, index) {
  const corner = corners[index % 6];
  const reach = RADIUS + 44 + Math.floor(index / 6) * LANE;
  return (t) => {
    const angle = corner + (t - 0.5) * 1.1;
    const distance = reach * Math.sin(Math.PI * t);
    return { x: centre.x + distance * Math.cos(angle), y: centre.y + distance * Math.sin(angle) };
  };
}

/** Where a curve crosses the border of the hexagon at one of its ends. @param {Curve} curve @param {0 | 1} end */
function borderAt(curve, end) {
  const centre = curve(end);
  let inside = Number(end);
  let outside = 0.5;
  for (let step = 0; step < 14; step++) {
    const middle = (inside + outside) / 2;
    if (clearance(curve(middle), centre) < BORDER_GAP) inside = middle;
    else outside = middle;
  }
  return outside;
}

/** How deep a point lies in a node's hexagon, widened by `margin`.
 * @param {Point} point @param {Set<number>} taken @param {number} margin */
function intrusion(point, taken, margin) {
  const cell = cellAt(point);
  return taken.has(cellKey(cell)) ? Math.max(0, margin - clearance(point, centreOf(cell))) : 0;
}

/** The bend that crosses other hexagons least. @param {Point} from @param {Point} to @param {Set<number>} taken */
function clearestBend(from, to, taken) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  if (length < PITCH * 1.1) return 0;
  return least(BENDS, (bend) => {
    const curve = arc(from, to, bend);
    let cost = Math.abs(bend) / 8;
    for (let along = PITCH / 2; along < length - PITCH / 2; along += 30) cost += intrusion(curve(along / length), taken, 12);
    return cost;
  });
}

/** Returns a function that picks, and then holds, the freest spot along a curve. @param {Set<number>} taken */
function createHandlePicker(taken) {
  /** @type {Map<number, Point[]>} Each handle is listed under every cell that it is close to. */
  const handles = new Map();
  /** @param {Point} point */
  const crowding = (point) => (handles.get(cellKey(cellAt(point))) ?? []).reduce(
    (sum, other) => sum + Math.max(0, HANDLE_ROOM - Math.hypot(other.x - point.x, other.y - point.y)), 0);
  return (/** @type {Curve} */ curve) => {
    const spot = least(HANDLE_SPOTS.map(curve), (point) => intrusion(point, taken, 18) + 2 * crowding(point));
    const corners = [-HANDLE_ROOM, HANDLE_ROOM].flatMap((x) => [-HANDLE_ROOM, HANDLE_ROOM].map((y) => ({ x: spot.x + x, y: spot.y + y })));
    for (const key of new Set([spot, ...corners].map((point) => cellKey(cellAt(point))))) {
      const list = handles.get(key);
      if (list) list.push(spot);
      else handles.set(key, [spot]);
    }
    return spot;
  };
}

/** Edges grouped by their two ends, whichever way they point. @param {Link[]} edges @returns {Link[][]} */
function bundlesOf(edges) {
  /** @type {Map<string, Link[]>} */
  const bundles = new Map();
  for (const edge of [...edges].sort(compareIds)) {
    const key = JSON.stringify([edge.source, edge.target].sort());
    const bundle = bundles.get(key);
    if (bundle) bundle.push(edge);
    else bundles.set(key, [edge]);
  }
  return [...bundles.values()];
}

/** @param {string} id @param {Link[]} edges @returns {string[]} */
function neighboursOf(id, edges) {
  return edges.filter((edge) => (edge.source === id) !== (edge.target === id)).map((edge) => (edge.source === id ? edge.target : edge.source));
}

/** Routes by edge id. Both ends of every edge must have a cell.
 * @param {Link[]} edges @param {Map<string, Cell>} cells @returns {Map<string, Route>} */
export function routeEdges(edges, cells) {
  const taken = new Set([...cells.values()].map(cellKey));
  const centreOfNode = (/** @type {string} */ id) => centreOf(/** @type {Cell} */ (cells.get(id)));
  const pickHandle = createHandlePicker(taken);
  /** @type {Map<string, Route>} */
  const routes = new Map();
  for (const bundle of bundlesOf(edges)) {
    const { source, target } = bundle[0];
    const [from, to] = [source, target].map(centreOfNode);
    const corners = source === target ? cornersByRoom(from, neighboursOf(source, edges).map(centreOfNode)) : [];
    const bend = clearestBend(from, to, taken);
    const lane = Math.min(LANE, (PITCH * 1.5) / bundle.length);
    const lift = bundle.length === 1 && from.y === to.y && Math.abs(from.x - to.x) === PITCH ? MARK_LIFT : 0;
    bundle.forEach((edge, index) => {
      const side = bend + (index - (bundle.length - 1) / 2) * lane;
      const between = edge.source === source ? arc(from, to, side) : arc(to, from, -side);
      const curve = source === target ? loop(from, corners, index) : between;
      const start = borderAt(curve, 0);
      const span = borderAt(curve, 1) - start;
      const visible = (/** @type {number} */ t) => curve(start + span * t);
      const points = Array.from({ length: SEGMENTS + 1 }, (_, step) => visible(step / SEGMENTS));
      const handle = pickHandle(visible);
      routes.set(edge.id, { points, handle, mark: { x: handle.x, y: handle.y - lift } });
    });
  }
  return routes;
}

/** SVG path data for a route's line, and for the arrowhead in which it ends.
 * @param {Route} route @param {number} width The line's. @returns {{line: string, head: string}} */
export function arrowPaths({ points }, width) {
  const size = 9 + width * 1.1;
  const tip = points[points.length - 1];
  const shaft = points.filter((point, index) => index < points.length / 2 || Math.hypot(tip.x - point.x, tip.y - point.y) > size);
  const last = shaft[shaft.length - 1];
  const scale = size / Math.hypot(tip.x - last.x, tip.y - last.y);
  const x = (tip.x - last.x) * scale;
  const y = (tip.y - last.y) * scale;
  const base = { x: tip.x - x, y: tip.y - y };
  const wings = [0.55, -0.55].map((side) => ({ x: base.x - y * side, y: base.y + x * side }));
  const through = (/** @type {Point[]} */ list) => `M${list.map((point) => `${point.x.toFixed(1)} ${point.y.toFixed(1)}`).join('L')}`;
  return { line: through([...shaft, base]), head: `${through([tip, ...wings])}z` };
}
