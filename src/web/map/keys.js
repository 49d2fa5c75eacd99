// The map from the keyboard. A large map has one tab stop for its nodes and one for its edges; arrows do the rest.

import { least } from './layout.js';
import { setAttribute } from './shapes.js';

/** @typedef {import('./shapes.js').Shape} Shape */
/** @typedef {import('./grid.js').Point} Point */

export const KEYS_HELP = 'Arrows move between nodes, or between edges. E steps through a node\'s edges, N through its neighbours. '
  + 'Enter opens. Shift with arrows pans, + and − zoom, 0 fits.';

/** Up to this many nodes and edges, Tab stops at each. */
const TAB_STOPS = 24;
const PAN_PIXELS = 80;
export const ZOOM_STEP = 1.3;

/** @type {Record<string, Point | undefined>} */
const DIRECTIONS = { ArrowLeft: { x: -1, y: 0 }, ArrowRight: { x: 1, y: 0 }, ArrowUp: { x: 0, y: -1 }, ArrowDown: { x: 0, y: 1 } };

/** The nearest shape in a direction, favouring those straight ahead.
 * @template {{at: Point}} Placed @param {Placed[]} shapes @param {Point} from @param {Point} direction @returns {Placed | undefined} */
export function nearestToward(shapes, from, direction) {
  const ahead = (/** @type {Placed} */ { at }) => (at.x - from.x) * direction.x + (at.y - from.y) * direction.y;
  const aside = (/** @type {Placed} */ { at }) => (at.y - from.y) * direction.x - (at.x - from.x) * direction.y;
  // Left and right keep to the row while it lasts, so that every node can be reached.
  const weight = direction.x === 0 ? 0.4 : 1000;
  return least(shapes.filter((shape) => ahead(shape) > 1), (shape) => ahead(shape) + weight * Math.abs(aside(shape)));
}

/** @param {Shape[]} shapes @param {Shape | undefined} current @param {number} step @returns {Shape | undefined} */
function cycle(shapes, current, step) {
  return shapes.at(((current ? shapes.indexOf(current) : -1) + step) % shapes.length);
}

/**
 * @param {SVGSVGElement} frame
 * @param {ReturnType<typeof import('./scene.js').createScene>} scene
 * @param {ReturnType<typeof import('./camera.js').createCamera>} camera
 * @param {(shape: Shape | undefined) => void} choose
 */
export function createKeys(frame, scene, camera, choose) {
  /** @type {{node?: Shape, edge?: Shape}} What had the focus last. */
  const last = {};
  /** @type {string | undefined} The node whose edges and neighbours E and N step through. */
  let origin;

  /** @param {Shape['kind']} kind */
  const shown = (kind) => scene.shapes().filter((shape) => shape.kind === kind && !shape.control.classList.contains('away'));

  function setTabStops() {
    const [nodes, edges] = [shown('node'), shown('edge')];
    const stops = new Set(nodes.length + edges.length <= TAB_STOPS ? [...nodes, ...edges] : []);
    for (const shapes of [nodes, edges]) {
      const matches = shapes.filter((shape) => shape.control.classList.contains('match'));
      const pool = matches.length > 0 ? matches : shapes;
      stops.add(pool.find((shape) => shape === last[shape.kind]) ?? pool[0]);
    }
    for (const shape of scene.shapes()) setAttribute(shape.control, 'tabindex', stops.has(shape) ? '0' : '-1');
  }

  /** @param {Shape | undefined} shape @param {Shape['kind']} kind */
  function stepAround(shape, kind) {
    const centre = origin ?? shape?.ends[0] ?? '';
    const edges = shown('edge').filter((edge) => !shape || edge.ends.includes(centre));
    const ends = new Set(edges.flatMap((edge) => edge.ends));
    cycle(kind === 'edge' ? edges : shown('node').filter((node) => ends.has(node.id)), shape, 1)?.control.focus({ preventScroll: true });
    origin = shape && centre;
  }

  /** @param {Shape | undefined} shape @param {Point} direction @param {boolean} pan */
  function stepToward(shape, direction, pan) {
    if (!shape || pan) return camera.panBy(direction.x * PAN_PIXELS, direction.y * PAN_PIXELS);
    const next = shape.kind === 'node' ? nearestToward(shown('node'), shape.at, direction) : cycle(shown('edge'), shape, direction.x + direction.y);
    return next?.control.focus({ preventScroll: true });
  }

  frame.addEventListener('focusin', (event) => {
    const shape = scene.shapeOf(event.target);
    origin = undefined;
    if (shape) last[shape.kind] = shape;
    setTabStops();
  });

  (frame.parentElement ?? frame).addEventListener('keydown', (/** @type {Event} */ event) => {
    if (!(event instanceof KeyboardEvent) || event.ctrlKey || event.metaKey || event.altKey) return;
    const shape = scene.shapeOf(event.target);
    const direction = DIRECTIONS[event.key];
    if (direction) stepToward(shape, direction, event.shiftKey);
    else if (shape && (event.key === 'Enter' || event.key === ' ')) choose(shape);
    else if (event.key === '+' || event.key === '=') camera.zoomBy(ZOOM_STEP);
    else if (event.key === '-') camera.zoomBy(1 / ZOOM_STEP);
    else if (event.key === '0') camera.fit();
    else if (event.key.toLowerCase() === 'e') stepAround(shape, 'edge');
    else if (event.key.toLowerCase() === 'n') stepAround(shape, 'node');
    else return;
    event.preventDefault();
  });

  return { setTabStops };
}
