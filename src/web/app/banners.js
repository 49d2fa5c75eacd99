// What the reader must know before trusting the map.

import { element } from './dom.js';
import { formatCounted } from './format.js';

/**
 * @param {string} tone
 * @param {string} role
 * @param {string} text
 * @param {import('./dom.js').Child} [button]
 */
export function banner(tone, role, text, button) {
  return element('div', { class: `banner ${tone}`, role, 'data-key': `${tone} ${role}` }, element('span', {}, text), button);
}

/** @param {import('../types.js').Capture} capture */
export function lossBanner(capture) {
  const losses = Object.entries(capture.limits_hit).map(([name, count]) => `limit ${name} hit ${formatCounted(count, 'time')}`);
  if (capture.gaps) losses.unshift(`${formatCounted(capture.gaps, 'gap')} in the data`);
  if (capture.lost_events) losses.unshift(`${formatCounted(capture.lost_events, 'event')} lost`);
  if (!losses.length) return null;
  const advice = capture.lost_events ? ' A narrower scope (--port, --pid, --cgroup) lightens the load.' : '';
  return banner('warning', 'alert', `⚠ Losses in this window: ${losses.join('; ')}. Figures or samples may be incomplete.${advice}`);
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
