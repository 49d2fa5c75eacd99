// Finds two windows of always-on profiles to compare. A window takes in every recording that it touches, so only the
// daemon knows where one can end and the next begin.

import { coverOf, toText, toTime } from './sources.js';

/**
 * @typedef {import('./sources.js').Span} Span
 * @typedef {(version: string, from: number, to: number) => Promise<{first: number, last: number} | null>} Survey
 *   From when to when the recordings in a window reach; null if it has none.
 */

/**
 * @param {import('../app/api.js').Api} api
 * @param {string} name The service's.
 * @param {string} event
 * @returns {Survey}
 */
export function createSurvey(api, name, event) {
  return async (version, from, to) => {
    /** @type {{services: import('../types.js').ProfiledService[]}} */
    const { services } = await api.get('/profiles', { from, to });
    const versions = services.find(({ service }) => service === name)?.versions ?? [];
    return coverOf(versions.filter(({ events }) => events?.includes(event) ?? true), version);
  };
}

/**
 * Whether one recording can be in both.
 * @param {Span} one
 * @param {Span} other
 */
export function mayShare(one, other) {
  if (one.version && other.version && one.version !== other.version) return false;
  return toTime(one.start) < toTime(other.end) && toTime(other.start) < toTime(one.end);
}

/**
 * The profile's span, and a baseline of the latest recordings before it. If there are none, the profile gives up its
 * earlier half, or else all but its end; with only one recording, the baseline stays empty.
 * @param {Survey} survey
 * @param {Span} span
 * @param {string} version The baseline's.
 * @returns {Promise<[Span, Span]>}
 */
export async function findSpans(survey, span, version) {
  const [start, end] = [span.start, span.end].map(toTime);
  const whole = (await survey(span.version, start, end)) ?? { first: start, last: end };
  const [first, last] = [Math.max(start, whole.first), Math.min(end, whole.last)];
  for (const from of [start, Math.floor((first + last) / 2), last - 1]) {
    const own = from === start ? whole : await survey(span.version, from, end);
    const earlier = own && (await survey(version, 0, own.first));
    if (!earlier) continue;
    // Times are cut to milliseconds, so a recording may end a little after its `last`.
    const to = Math.min(own.first, earlier.last + 1);
    const length = Math.max(end - from, own.last - own.first);
    return [
      { ...span, start: from === start ? span.start : toText(from) },
      { version, start: toText(Math.max(earlier.first - 1, Math.min(to, earlier.last) - length)), end: toText(to) },
    ];
  }
  return [span, { version, start: toText(whole.first - (end - start)), end: toText(whole.first) }];
}
