// What the reader must know before trusting the map.

import { element } from './dom.js';
import { formatCounted, formatSpan } from './format.js';
import { isSampleLimit } from './limits.js';
import { unwatchedSeconds } from './trouble.js';

/**
 * @param {string} tone
 * @param {string} role
 * @param {string} text
 * @param {import('./dom.js').Child} [button]
 */
export function banner(tone, role, text, button) {
  return element('div', { class: `banner ${tone}`, role, 'data-key': `${tone} ${role}` }, element('span', {}, text), button);
}

/** @param {import('../types.js').TimeWindow} shown */
export function unwatchedBanner(shown) {
  const unwatched = unwatchedSeconds(shown);
  if (!unwatched) return null;
  if (!shown.watched_seconds) return banner('warning', 'status', '⚠ This window was not watched, so what failed in it is unknown.');
  return banner('warning', 'status', `⚠ ${formatSpan(unwatched)} of this window was not watched, so what failed then is unknown. Rates are over the rest.`);
}

/** @param {import('../types.js').Capture} capture */
export function lossBanner(capture) {
  const losses = Object.entries(capture.limits_hit).filter(([name]) => !isSampleLimit(name)).map(
    ([name, count]) => `${capture.limit_notes?.[name] ?? 'A limit was reached'} (limit ${name}, hit ${formatCounted(count, 'time')}).`,
  );
  if (capture.gaps) losses.unshift(`The captured data had ${formatCounted(capture.gaps, 'gap')}, so calls may be missing.`);
  if (capture.lost_events) {
    const advice = 'A narrower scope (--port, --pid, --cgroup) lightens the load.';
    losses.unshift(`The capture lost ${formatCounted(capture.lost_events, 'event')}, so figures may be too low. ${advice}`);
  }
  return losses.length ? banner('warning', 'alert', `⚠ Losses in this window: ${losses.join(' ')}`) : null;
}

/**
 * @param {import('./api.js').ApiError} error
 * @param {boolean} stale Whether older figures are still shown.
 */
export function failureBanner(error, stale) {
  const cause = error.status ? `The daemon answered: ${error.message}.` : "The daemon can't be reached. Check that talkmap serve is running.";
  const mistaken = error.status >= 400 && error.status < 500;
  const next = mistaken ? ' Choose another time range.' : ' Retrying.';
  return banner('bad', 'alert', `⚠ ${cause}${stale ? ' The figures shown are not current.' : ''}${next}`);
}
