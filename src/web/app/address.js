// The whole view, as the part of the address after "#". A token that arrives there is taken out at once.

/**
 * @typedef {object} Place Empty text means none.
 * @property {string} page "traces", "profiles" or "policies"; none is the map.
 * @property {string} range The length of a live range; `from` and `to` override it, and `task` overrides all three.
 * @property {string} from
 * @property {string} to
 * @property {string} task
 * @property {string} edge
 * @property {string} endpoint The one of the edge's that is charted, or else its `statement`.
 * @property {string} statement
 * @property {string} node
 * @property {string} sample
 * @property {string} reason
 * @property {string} search
 * @property {string} focus
 * @property {string} view "x,y,zoom", and then "width,height" of the frame that it was seen in.
 * @property {string} traces_of The task whose traces are listed; none is all.
 * @property {string} trace
 * @property {string} tree Its `number`; none is every tree with that id.
 * @property {string} span
 * @property {string} part Of a span that has stacks: "own" or "bodies"; none is its whole time.
 * @property {string} policy The service whose policy is open.
 * @property {string} profile The task whose profile shows; it overrides `service`.
 * @property {string} service Whose always-on profiles show, of `version`, from `start` to `end`.
 * @property {string} version
 * @property {string} start
 * @property {string} end
 * @property {string} base What it is compared with: a task, or "window" for the next three.
 * @property {string} base_version
 * @property {string} base_start
 * @property {string} base_end
 * @property {string} event Of a task or service that has several; none is the first.
 * @property {string} show "tree"; none is the flame graph.
 * @property {string} by "count"; none is the event's own weight.
 * @property {string} pid
 * @property {string} find
 * @property {string} zoom A call's id, in base 36.
 */

const KEYS = /** @type {const} */ ([
  'page', 'range', 'from', 'to', 'task', 'edge', 'endpoint', 'statement', 'node', 'sample', 'reason', 'search', 'focus', 'view', 'policy',
  'traces_of', 'trace', 'tree', 'span', 'part',
  'profile', 'service', 'version', 'start', 'end', 'base', 'base_version', 'base_start', 'base_end', 'event', 'show', 'by', 'pid', 'find', 'zoom',
]);
const TOKEN = /[#&]token=([^&#]*)/g;

/** @returns {Place} */
export function readPlace() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return /** @type {Place} */ (Object.fromEntries(KEYS.map((key) => [key, parameters.get(key) ?? ''])));
}

/**
 * @param {Place} place
 * @param {boolean} replace Whether Back skips the place that is left.
 */
export function writePlace(place, replace) {
  const parameters = new URLSearchParams(KEYS.filter((key) => place[key]).map((key) => [key, place[key]]));
  const url = new URL(location.href);
  url.hash = String(parameters).replaceAll('%3A', ':').replaceAll('%2C', ',');
  if (url.href === location.href) return;
  if (replace) history.replaceState(null, '', url);
  else history.pushState(null, '', url);
}

/** Removes the token from the address and from this entry of the history, and returns it. */
export function takeToken() {
  const token = [...location.hash.matchAll(TOKEN)].at(-1)?.[1];
  if (token === undefined) return '';
  const url = new URL(location.href);
  url.hash = location.hash.replace(TOKEN, '').slice(1);
  history.replaceState(null, '', url);
  // Not URLSearchParams: a token may hold a plus sign.
  return token.replace(/%([0-7][0-9a-f])/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));
}

/**
 * @param {string} text
 * @returns {import('../map/camera.js').FramedView | null}
 */
export function parseView(text) {
  const [x, y, zoom, width, height] = text.split(',').map(Number);
  const isSize = (/** @type {number} */ value) => Number.isFinite(value) && value > 0;
  if (![x, y].every(Number.isFinite) || !isSize(zoom)) return null;
  return { x, y, zoom, ...(isSize(width) && isSize(height) && { frame: { width, height } }) };
}

/** @param {import('../map/camera.js').FramedView | null} view */
export function formatView(view) {
  if (!view) return '';
  const size = view.frame ? [view.frame.width, view.frame.height] : [];
  return [view.x, view.y, view.zoom, ...size].map((value) => Number(value.toFixed(3))).join(',');
}

/**
 * The move that ends the search and the focus on a node. A pan and zoom made within that focus go with it.
 * @param {Place} place
 * @returns {Partial<Place>}
 */
export function showingAll(place) {
  return { search: '', focus: '', ...(place.focus && { view: '' }) };
}

/**
 * @param {Place} place
 * @returns {import('../types.js').Selection | null}
 */
export function selectionOf(place) {
  if (place.edge) return { kind: 'edge', id: place.edge };
  return place.node ? { kind: 'node', id: place.node } : null;
}

/**
 * @param {import('../types.js').Selection | null} selection
 * @returns {Partial<Place>}
 */
export function selecting(selection) {
  return { edge: '', node: '', sample: '', reason: '', ...(selection && { [selection.kind]: selection.id }) };
}
