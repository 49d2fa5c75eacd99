// The hexagonal grid: axial coordinates, pointed tops, and the map's own units (pixels at zoom 1).

/** @typedef {{q: number, r: number}} Cell */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */

/** From one cell's centre to its neighbour's. */
export const PITCH = 184;
/** From a drawn hexagon's centre to a corner. The rest of the cell is room for edges. */
export const RADIUS = 60;
export const ROW_HEIGHT = Math.sqrt(3) / 2;

/** @param {Cell} cell @returns {number} */
export function cellKey(cell) {
  return cell.q * 4096 + cell.r;
}

/** @param {Cell} cell @returns {Point} */
export function centreOf(cell) {
  return { x: (cell.q + cell.r / 2) * PITCH, y: cell.r * ROW_HEIGHT * PITCH };
}

/** The cell that holds a point. @param {Point} point @returns {Cell} */
export function cellAt(point) {
  const exactR = point.y / (ROW_HEIGHT * PITCH);
  const exactQ = point.x / PITCH - exactR / 2;
  const q = Math.round(exactQ);
  const r = Math.round(exactR);
  const restQ = exactQ - q;
  const restR = exactR - r;
  if (Math.abs(restQ) >= Math.abs(restR)) return { q: q + Math.round(restQ + restR / 2), r };
  return { q, r: r + Math.round(restR + restQ / 2) };
}

/** Every cell at most `reach` steps from the origin. @param {number} reach @returns {Cell[]} */
export function cellsWithin(reach) {
  const cells = [];
  for (let r = -reach; r <= reach; r++) {
    for (let q = Math.max(-reach, -r - reach); q <= Math.min(reach, reach - r); q++) cells.push({ q: q + 0, r: r + 0 });
  }
  return cells;
}

/** How far a point lies outside a drawn hexagon's sides; negative within. @param {Point} point @param {Point} centre */
export function clearance(point, centre) {
  const x = Math.abs(point.x - centre.x);
  const y = Math.abs(point.y - centre.y);
  return Math.max(x, x / 2 + y * ROW_HEIGHT) - RADIUS * ROW_HEIGHT;
}

/** SVG path data for a hexagon. @param {number} radius @param {Point} [centre] @returns {string} */
export function hexagonPath(radius, centre = { x: 0, y: 0 }) {
  const half = radius * ROW_HEIGHT;
  const rise = radius / 2;
  return `M${centre.x} ${centre.y - radius}l${half} ${rise}v${radius}l${-half} ${rise}l${-half} ${-rise}v${-radius}z`;
}

/** The box around some points, or null for none. @param {Point[]} points @param {number} margin @returns {Box | null} */
export function boxAround(points, margin) {
  if (points.length === 0) return null;
  const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const { x, y } of points) {
    box.left = Math.min(box.left, x - margin);
    box.top = Math.min(box.top, y - margin);
    box.right = Math.max(box.right, x + margin);
    box.bottom = Math.max(box.bottom, y + margin);
  }
  return box;
}

/** Orders by id, the same in every locale. @param {{id: string}} a @param {{id: string}} b */
export function compareIds(a, b) {
  return a.id < b.id ? -1 : Number(a.id > b.id);
}
