// Which profiles a place names, and the requests that read them.

/**
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').ProfiledService} ProfiledService
 * @typedef {{version: string, start: string, end: string}} Span Some of a service's always-on profiles. An empty version means all of them.
 * @typedef {{path: string, query: import('../app/api.js').Query}} Source
 */

const HOUR_MS = 3600000;
/** The `base` of a comparison between two spans of one service. */
export const BASE_SPAN = 'window';
export const NO_BASE = { base: '', base_version: '', base_start: '', base_end: '' };
/** Spread this into a move first, to clear the open profile's settings. */
export const NO_PROFILE = { page: 'profiles', profile: '', service: '', version: '', start: '', end: '', ...NO_BASE, event: '', by: '', pid: '', find: '', zoom: '' };

/** @param {number} time */
export function toText(time) {
  return new Date(time).toISOString();
}

/** @param {string} text RFC 3339 or epoch milliseconds */
export function toTime(text) {
  return /^\d+$/.test(text) ? Number(text) : Date.parse(text);
}

/**
 * From when to when a version, or any, was profiled; null if it never was.
 * @param {ProfiledService['versions']} all
 * @param {string} version
 */
export function coverOf(all, version) {
  const versions = all.filter((each) => !version || each.version === version);
  if (!versions.length) return null;
  return { first: Math.min(...versions.map((each) => Date.parse(each.first))), last: Math.max(...versions.map((each) => Date.parse(each.last))) };
}

/**
 * The last hour in which a version, or any, was profiled, in whole seconds.
 * @param {ProfiledService} service
 * @param {string} version
 * @returns {Span}
 */
export function latestSpan(service, version) {
  const cover = coverOf(service.versions, version);
  if (!cover) return { version, start: '', end: '' };
  const first = Math.floor(cover.first / 1000) * 1000;
  const last = Math.ceil(cover.last / 1000) * 1000;
  return { version, start: toText(Math.max(first, last - HOUR_MS)), end: toText(last) };
}

/**
 * @param {Place} place
 * @returns {Span}
 */
export function spanOf({ version, start, end }) {
  return { version, start, end };
}

/**
 * @param {Span} span
 * @returns {Partial<Place>}
 */
export function asBase({ version, start, end }) {
  return { base: BASE_SPAN, base_version: version, base_start: start, base_end: end };
}

/**
 * @param {Place} place
 * @returns {Span}
 */
export function baseSpanOf(place) {
  return { version: place.base_version, start: place.base_start, end: place.base_end };
}

/**
 * @param {string} id
 * @returns {Source}
 */
function taskSource(id) {
  return { path: `/tasks/${encodeURIComponent(id)}/profile`, query: {} };
}

/**
 * @param {string} service
 * @param {Span} span
 * @returns {Source}
 */
function spanSource(service, { version, start, end }) {
  return { path: `/profiles/${encodeURIComponent(service)}`, query: { version: version || null, from: start || 0, to: end || null } };
}

/**
 * The profile, and then its baseline if it has one.
 * @param {Place} place
 * @returns {Source[]}
 */
export function sourcesOf(place) {
  const spans = place.base ? [place, baseSpanOf(place)] : [place];
  const sources = place.profile ? [place.profile, place.base].filter(Boolean).map(taskSource) : spans.map((span) => spanSource(place.service, span));
  return place.event ? sources.map(({ path, query }) => ({ path, query: { ...query, event: place.event } })) : sources;
}

/**
 * The request for a file. Only the SVG can hold a comparison.
 * @param {Place} place
 * @param {string} format
 * @param {string} by
 * @returns {Source}
 */
export function downloadOf(place, format, by) {
  const [{ path, query }, base] = sourcesOf(place);
  const prefixed = Object.entries(base?.query ?? {}).filter(([name]) => name !== 'event').map(([name, value]) => [`base_${name}`, value]);
  const comparison = place.profile ? { base: place.base || null } : Object.fromEntries(prefixed);
  return { path, query: { ...query, format, by, pid: place.pid || null, ...(format === 'svg' && comparison) } };
}
