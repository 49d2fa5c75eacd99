// Gives each node a cell. Newcomers are placed beside their neighbours and then shuffled among themselves by
// simulated annealing with a fixed seed. A node that has a cell is never moved.

import { ROW_HEIGHT, compareIds, cellKey, cellsWithin } from './grid.js';

/** @typedef {import('./grid.js').Cell} Cell */
/** @typedef {{nodes: {id: string, kind: string}[], edges: {source: string, target: string}[]}} Graph */
/**
 * @typedef {object} Piece
 * @property {string} id
 * @property {boolean} outside An address, which belongs around the processes.
 * @property {boolean} settled It had its cell before this round.
 * @property {Cell | null} cell
 * @property {Map<Piece, number>} links 1 for a callee, -1 for a caller, 0 for both.
 */
/**
 * @typedef {object} Board
 * @property {Map<number, Piece>} taken
 * @property {number} pull
 * @property {Set<number>} reserved Cells of nodes that are away.
 * @property {(piece: Piece, cell: Cell) => boolean} allows
 */

/** How many departed nodes keep a claim on their cell; the longest gone is forgotten first. */
export const REMEMBERED = 256;

// Costs, in units of one edge between adjacent cells.
const PULL_TO_CENTRE = 0.5; // Divided by the root of the number of nodes.
const FLATTENING = 2; // Screens are wider than tall.
const BACKWARD_CALL = 0.7; // Calls read from left to right.
const RESERVED_CELL = 4;

const MOVES_PER_PIECE = 1200;
const LINK_VISITS = 1_200_000; // Bounds one annealing, however large the graph.
const STEPS = cellsWithin(2).filter((step) => step.q !== 0 || step.r !== 0);

/** @param {Piece} piece @param {Cell} cell @param {Board} board */
function costAt(piece, cell, board) {
  const x = cell.q + cell.r / 2;
  const y = cell.r * ROW_HEIGHT;
  const spread = x * x + FLATTENING * y * y;
  let cost = board.pull * spread;
  if (board.reserved.size > 0 && board.reserved.has(cellKey(cell))) cost += RESERVED_CELL;
  piece.links.forEach((direction, other) => {
    if (!other.cell) return;
    const across = other.cell.q + other.cell.r / 2 - x;
    const down = other.cell.r * ROW_HEIGHT - y;
    const squared = across * across + down * down;
    const length = Math.sqrt(squared);
    cost += length + 0.15 * squared - (BACKWARD_CALL * direction * across) / (length || 1);
  });
  return cost;
}

/** @param {Piece} piece @param {Cell} cell @param {Board} board */
function put(piece, cell, board) {
  piece.cell = cell;
  board.taken.set(cellKey(cell), piece);
}

/** Puts each piece in the cheapest free cell, those with most placed neighbours first.
 * @param {Piece[]} pieces @param {Cell[]} cells @param {Board} board */
function placeGreedily(pieces, cells, board) {
  const placedLinks = (/** @type {Piece} */ piece) => [...piece.links.keys()].filter((other) => other.cell).length;
  const waiting = new Map(pieces.map((piece) => [piece, placedLinks(piece) + 1 - 1 / (piece.links.size + 1)]));
  const free = new Set(cells.filter((cell) => !board.taken.has(cellKey(cell)) && board.allows(pieces[0], cell)));
  while (waiting.size > 0) {
    const piece = least(waiting.keys(), (each) => -(waiting.get(each) ?? 0));
    const cell = least(free, (each) => costAt(piece, each, board));
    put(piece, cell, board);
    free.delete(cell);
    waiting.delete(piece);
    for (const other of piece.links.keys()) {
      const urgency = waiting.get(other);
      if (urgency !== undefined) waiting.set(other, urgency + 1);
    }
  }
}

/** The first of the lowest-scoring items; there must be one.
 * @template T @param {Iterable<T>} items @param {(item: T) => number} score @returns {T} */
export function least(items, score) {
  let best;
  let lowest = Infinity;
  for (const item of items) {
    const value = score(item);
    if (best === undefined || value < lowest) {
      best = item;
      lowest = value;
    }
  }
  return /** @type {T} */ (best);
}

/** Moves a piece, swapping it with an unsettled occupant, unless that costs more than `tolerance`.
 * @param {Piece} piece @param {Cell} to @param {number} tolerance @param {Board} board */
function tryMove(piece, to, tolerance, board) {
  const from = /** @type {Cell} */ (piece.cell);
  const other = board.taken.get(cellKey(to));
  if (other === piece || !board.allows(piece, to)) return;
  if (other && (other.settled || !board.allows(other, from))) return;
  const before = costAt(piece, from, board) + (other ? costAt(other, to, board) : 0);
  piece.cell = to;
  if (other) other.cell = from;
  const after = costAt(piece, to, board) + (other ? costAt(other, from, board) : 0);
  if (after - before >= tolerance) {
    piece.cell = from;
    if (other) other.cell = to;
    return;
  }
  board.taken.set(cellKey(to), piece);
  if (other) board.taken.set(cellKey(from), other);
  else board.taken.delete(cellKey(from));
}

/** @param {Piece[]} pieces @param {number} heat The cost that is readily accepted at first. @param {Board} board */
function anneal(pieces, heat, board) {
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const neighbours = pieces.map((piece) => [...piece.links.keys()].filter((other) => other.cell));
  const visits = pieces.reduce((sum, piece) => sum + piece.links.size + 4, 0);
  const rounds = Math.min(MOVES_PER_PIECE, Math.floor(LINK_VISITS / visits));
  for (let round = 1; round <= rounds; round++) {
    const temperature = heat * (1 - round / rounds) ** 2;
    pieces.forEach((piece, index) => {
      const near = neighbours[index];
      const anchor = near.length > 0 && random() < 0.4 ? near[Math.floor(random() * near.length)] : piece;
      const { q, r } = /** @type {Cell} */ (anchor.cell);
      const step = STEPS[Math.floor(random() * STEPS.length)];
      tryMove(piece, { q: q + step.q, r: r + step.r }, temperature * (1 / (random() + 0.1) - 0.9), board);
    });
  }
}

/** A test for lying within the outline of some cells, measured along six axes.
 * @param {Cell[]} cells @returns {(cell: Cell) => boolean} */
function outlineOf(cells) {
  const axes = [[1, 0], [0, 1], [1, 1], [2, 1], [1, 2], [1, -1]].map(([q, r]) => {
    const along = cells.map((cell) => cell.q * q + cell.r * r);
    return { q, r, low: Math.min(...along), high: Math.max(...along) };
  });
  return (cell) => axes.every(({ q, r, low, high }) => cell.q * q + cell.r * r >= low && cell.q * q + cell.r * r <= high);
}

/** The graph in an order that does not depend on the order in which it came. @param {Graph} graph @returns {Piece[]} */
function piecesOf(graph) {
  /** @type {Map<string, Piece>} */
  const pieces = new Map();
  for (const { id, kind } of [...graph.nodes].sort(compareIds)) {
    pieces.set(id, { id, outside: kind !== 'process', settled: false, cell: null, links: new Map() });
  }
  for (const edge of graph.edges) {
    const source = pieces.get(edge.source);
    const target = pieces.get(edge.target);
    if (!source || !target || source === target) continue;
    const direction = (source.links.get(target) ?? 1) === 1 ? 1 : 0;
    source.links.set(target, direction);
    target.links.set(source, -direction);
  }
  for (const piece of pieces.values()) piece.links = new Map([...piece.links].sort(([a], [b]) => compareIds(a, b)));
  return [...pieces.values()];
}

/** Cells enough for `count` more nodes beyond all that are taken. @param {Board} board @param {number} count */
function roomFor(board, count) {
  let reach = 0;
  for (const { cell } of board.taken.values()) {
    if (cell) reach = Math.max(reach, Math.abs(cell.q), Math.abs(cell.r), Math.abs(cell.q + cell.r));
  }
  return cellsWithin(Math.ceil(Math.sqrt(reach * reach + count * 0.7)) + 1);
}

/** @param {Piece[]} pieces @param {Board} board */
function placeNewcomers(pieces, board) {
  const fresh = pieces.filter((piece) => !piece.settled);
  const processes = fresh.filter((piece) => !piece.outside);
  const addresses = fresh.filter((piece) => piece.outside);
  if (processes.length > 0) {
    placeGreedily(processes, roomFor(board, processes.length), board);
    anneal(processes, 1.5, board);
  }
  if (addresses.length === 0) return;
  const within = outlineOf(pieces.flatMap((piece) => (piece.cell && !piece.outside ? [piece.cell] : [])));
  board.allows = (piece, cell) => piece.outside !== within(cell);
  placeGreedily(addresses, roomFor(board, addresses.length), board);
  anneal(fresh, 0.8, board);
}

/** A layout that remembers: `place` gives the cell of each node, by id.
 * @returns {{place: (graph: Graph) => Map<string, Cell>}} */
export function createLayout() {
  /** @type {Map<string, Cell>} The longest gone come first. */
  let known = new Map();
  return {
    place(graph) {
      const pieces = piecesOf(graph);
      /** @type {Board} */
      const board = { taken: new Map(), pull: PULL_TO_CENTRE / Math.sqrt(pieces.length + 20), reserved: new Set(), allows: () => true };
      for (const piece of pieces) {
        const cell = known.get(piece.id);
        if (!cell) continue;
        piece.settled = true;
        put(piece, cell, board);
        known.delete(piece.id);
      }
      board.reserved = new Set([...known.values()].map(cellKey));
      placeNewcomers(pieces, board);
      const cells = new Map(pieces.map((piece) => [piece.id, /** @type {Cell} */ (piece.cell)]));
      const away = [...known].filter(([, cell]) => !board.taken.has(cellKey(cell)));
      known = new Map([...away.slice(-REMEMBERED), ...cells]);
      return cells;
    },
  };
}
