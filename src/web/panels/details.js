// What a panel needs beyond the topology, and the requests that fetch it.

import { firstChoice } from './profiling.js';

/**
 * @typedef {import('../app/api.js').Api} Api
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').Sample} Sample
 * @typedef {import('../types.js').TimeWindow} TimeWindow
 */

/**
 * @typedef {{samples: Sample[], next: string | null}} Page `next` is the cursor of the older samples.
 * @typedef {Page & {paged: boolean, newer: Page | null}} Listing `paged` once older ones were asked for; `newer` is being held back.
 */

/**
 * @typedef {object} Details Of one edge or node in one time range.
 * @property {import('../types.js').Series | null} series
 * @property {{endpoint?: string, statement?: string, series: import('../types.js').Series} | null} charted The series of one endpoint or statement.
 * @property {number} cursor The point that the charts read out, or -1.
 * @property {Listing | null} listing Of the place's filter; null until that has been read.
 * @property {boolean} elsewhere Whether the edge has samples outside the range.
 * @property {boolean} sampling Whether a task that keeps samples is running.
 * @property {boolean} started Whether this panel started one.
 * @property {ReturnType<typeof import('../tasks/starter.js').createStarter>} [starter]
 * @property {import('./profiling.js').Choice} choice Of a node's profile.
 * @property {import('../types.js').Offer[] | null} offers
 * @property {number} offersDue When to ask for them again.
 * @property {string} problem Why the last refresh failed.
 * @property {string} notice Why the last action failed.
 * @property {boolean} noticePasses Whether that was only because the daemon was away.
 */

const CHART_POINTS = 75;
const FIRST_PAGE = 8;
const LATER_PAGE = 50;

/** @returns {Details} */
export function noDetails() {
  const flags = { elsewhere: false, sampling: false, started: false, noticePasses: false };
  return { series: null, charted: null, cursor: -1, listing: null, problem: '', notice: '', choice: firstChoice(), offers: null, offersDue: 0, ...flags };
}

/**
 * `uri` says only that a rule had no condition, so it is no kind of call.
 * @param {Place} place
 */
function filterOf({ reason }) {
  return reason === 'uri' ? { reason } : { kind: reason };
}

/**
 * @param {Api} api
 * @param {Place} place
 * @param {TimeWindow} shown
 * @param {string | null} cursor
 * @returns {Promise<Page>}
 */
export function loadSamples(api, place, shown, cursor) {
  const scope = place.task ? { task: place.task } : { from: shown.start, to: place.to && shown.end };
  return api.get('/samples', { edge: place.edge, ...filterOf(place), distinct: true, cursor, limit: cursor ? LATER_PAGE : FIRST_PAGE, ...scope });
}

/**
 * What to chart besides the edge, as the series route takes it. That refuses a name that the window lacks.
 * @param {import('../types.js').Edge} edge
 * @param {Place} place
 */
function chosenPart(edge, { endpoint, statement }) {
  if (endpoint && edge.endpoints.some(({ name }) => name === endpoint)) return { endpoint };
  return statement && edge.statements?.some(({ name }) => name === statement) ? { statement } : null;
}

/**
 * @param {Api} api
 * @param {import('../types.js').Edge} edge
 * @param {Place} place
 * @param {TimeWindow} shown
 */
export async function loadDetails(api, edge, place, shown) {
  const span = { from: shown.start, to: shown.end, step: Math.ceil(shown.seconds / CHART_POINTS) };
  const part = chosenPart(edge, place);
  const route = `/edges/${encodeURIComponent(place.edge)}/series`;
  const [series, ofPart, page] = await Promise.all([
    shown.seconds ? api.get(route, span) : null,
    shown.seconds && part ? api.get(route, { ...span, ...part }) : null,
    loadSamples(api, place, shown, null),
  ]);
  const charts = { series, charted: ofPart && { ...part, series: ofPart } };
  if (page.samples.length) return { page, figures: charts };
  const [{ tasks }, any] = await Promise.all([api.get('/tasks'), api.get('/samples', { edge: place.edge, limit: 1 })]);
  const sampling = tasks.some((/** @type {import('../types.js').Task} */ task) => task.type === 'NETWORK' && task.state === 'running');
  return { page, figures: { ...charts, sampling, elsewhere: any.samples.length > 0 } };
}

/**
 * @param {Listing | null} listing What is shown.
 * @param {Page} newest
 * @param {boolean} isReading Whether the reader is in the list, which must then stay as it is.
 * @returns {Listing}
 */
export function follow(listing, newest, isReading) {
  if (!listing || !(listing.paged || (isReading && listing.samples.length))) return { ...newest, paged: false, newer: null };
  // A slow call is stored late, so a new sample need not be the first.
  const shown = new Set(listing.samples.map(({ id }) => id));
  return Object.assign(listing, { newer: newest.samples.some(({ id }) => !shown.has(id)) ? newest : null });
}
