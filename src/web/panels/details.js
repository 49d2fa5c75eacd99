// What a panel needs beyond the topology, and the requests that fetch it.

import { firstChoice } from './profiling.js';

/**
 * @typedef {import('../app/api.js').Api} Api
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').Sample} Sample
 * @typedef {import('../types.js').TimeWindow} TimeWindow
 */

/**
 * @typedef {object} Details Of one edge or node in one time range.
 * @property {import('../types.js').Series | null} series
 * @property {{endpoint?: string, statement?: string, series: import('../types.js').Series} | null} charted The series of one endpoint or statement.
 * @property {number} cursor The point that the charts read out, or -1.
 * @property {Sample[] | null} samples
 * @property {string | null} next The cursor of the older samples.
 * @property {boolean} paged Whether older ones were asked for.
 * @property {boolean} behind Whether newer ones are being held back.
 * @property {boolean} elsewhere Whether the edge has samples outside the range.
 * @property {boolean} sampling Whether a task is running.
 * @property {boolean} started Whether this panel started one.
 * @property {import('./profiling.js').Choice} choice Of a node's profile.
 * @property {import('../types.js').Offer[] | null} offers
 * @property {number} offersDue When to ask for them again.
 * @property {string} problem Why the last refresh failed.
 * @property {string} notice Why the last action failed.
 */

const CHART_POINTS = 75;
const FIRST_PAGE = 8;
const LATER_PAGE = 50;

/** @returns {Details} */
export function noDetails() {
  const flags = { paged: false, behind: false, elsewhere: false, sampling: false, started: false };
  return { series: null, charted: null, cursor: -1, samples: null, next: null, problem: '', notice: '', choice: firstChoice(), offers: null, offersDue: 0, ...flags };
}

/**
 * @param {Api} api
 * @param {Place} place
 * @param {TimeWindow} shown
 * @param {string | null} cursor
 * @returns {Promise<{samples: Sample[], next: string | null}>}
 */
export function loadSamples(api, place, shown, cursor) {
  const scope = place.task ? { task: place.task } : { from: shown.start, to: place.to && shown.end };
  return api.get('/samples', { edge: place.edge, reason: place.reason, cursor, limit: cursor ? LATER_PAGE : FIRST_PAGE, ...scope });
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
 * @param {Details} details
 * @param {() => boolean} isReading Whether the list of samples must stay as it is.
 */
export async function loadDetails(api, edge, place, shown, details, isReading) {
  const span = { from: shown.start, to: shown.end, step: Math.ceil(shown.seconds / CHART_POINTS) };
  const part = chosenPart(edge, place);
  const route = `/edges/${encodeURIComponent(place.edge)}/series`;
  const [series, ofPart, page] = await Promise.all([
    shown.seconds ? api.get(route, span) : null,
    shown.seconds && part ? api.get(route, { ...span, ...part }) : null,
    loadSamples(api, place, shown, null),
  ]);
  if (!page.samples.length) {
    const [{ tasks }, any] = await Promise.all([api.get('/tasks'), api.get('/samples', { edge: place.edge, limit: 1 })]);
    details.sampling = tasks.some((/** @type {import('../types.js').Task} */ task) => task.state === 'running');
    details.started &&= details.sampling;
    details.elsewhere = any.samples.length > 0;
  }
  details.series = series;
  details.charted = ofPart && { ...part, series: ofPart };
  if (details.samples?.length && (details.paged || isReading())) details.behind = page.samples[0]?.id !== details.samples[0].id;
  else Object.assign(details, page, { behind: false });
}
