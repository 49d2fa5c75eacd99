// An edge's samples; or why it has none, and what to do about that.

import { element } from '../app/dom.js';
import { formatCounted, formatDuration, formatGrpcStatus, formatReason, formatTime } from '../app/format.js';
import { isSampleLimit } from '../app/limits.js';
import { actionButton, goButton, isCiphertext } from './parts.js';

/**
 * @typedef {import('../types.js').Edge} Edge
 * @typedef {import('../types.js').Sample} Sample
 * @typedef {import('../types.js').Call} Call
 * @typedef {import('./panel.js').Scene} Scene
 * @typedef {import('./details.js').Details} Details
 */

/** The daemon's STORE_SLOW_MS. */
const SLOW_MS = 250;
const REASONS = ['', '5xx', '4xx', 'slow', 'unanswered'];
/** @type {[string, 'aborted' | 'abandoned' | 'refused_logins'][]} These are offered only on an edge that has had them. */
const RARE_REASONS = [['aborted', 'aborted'], ['abandoned', 'abandoned'], ['login', 'refused_logins']];

/**
 * How it failed, if no status tells that.
 * @param {Call} sample
 */
function describeFailure(sample) {
  if (sample.refused_login) return 'login refused';
  if (sample.abandoned) return 'caller gave up';
  return sample.aborted ? 'response cut off' : '';
}

/** @param {Call} sample */
export function statusBadge(sample) {
  const { status, grpc_status: grpc, reason, error } = sample;
  const failure = describeFailure(sample);
  const http = typeof status === 'number' ? status : 0;
  const failed = status === null || error || failure || reason === '5xx' || http >= 500;
  const doubtful = http >= 400 || ['unknown', 'NXDOMAIN'].includes(String(grpc ?? status));
  const code = grpc ? formatGrpcStatus(grpc) : (status ?? 'no answer');
  return element('span', { class: `badge ${failed ? 'bad' : doubtful ? 'warning' : 'good'}` }, failure ? `${code}, ${failure}` : code);
}

/** @param {Call} sample */
export function describeCall(sample) {
  return sample.uri === null ? sample.endpoint : `${sample.method} ${sample.uri}`;
}

/** @param {Sample} sample */
function sampleRow(sample) {
  const row = goButton(
    { sample: sample.id },
    'row call',
    statusBadge(sample),
    element('code', {}, describeCall(sample)),
    element('span', { class: 'muted' }, formatDuration(sample.duration_ms)),
    element('span', { class: 'muted' }, formatTime(sample.time)),
  );
  return element('li', { 'data-key': sample.id }, row);
}

/**
 * @param {Edge} edge
 * @param {Scene} scene
 * @param {Details} details
 * @returns {[string, ...import('../app/dom.js').Child[]]} The cause, then the next steps.
 */
function whyNone(edge, { place, session }, details) {
  if (details.listing?.next) return ['None of the newest is of that kind, and older ones have not been searched.'];
  if (place.reason) return ['No call of that kind was kept.', goButton({ reason: '' }, '', 'Show every kind')];
  if (!edge.calls && !edge.unanswered && !edge.refused_logins) {
    if (edge.waiting) return ['Its requests are still waiting. One can be sampled only once it is answered or times out.'];
    if (edge.one_way) return ['Its messages are one-way. They are counted, but only calls are sampled.'];
    if (edge.tls_unread) return ['This traffic is encrypted, and could not be read. Its bytes and connections are counted below.'];
    if (isCiphertext(edge)) return ['This traffic is encrypted, so its calls are not read without --tls. Its bytes and connections are counted below.'];
    if (edge.failed_connects) return ['Its connections failed before a request was sent. Check that the callee is listening on this port.'];
    if (edge.transport === 'unix' && edge.protocol === 'unknown' && edge.request_bytes + edge.response_bytes) {
      return ['No calls were read here. On a Unix socket that takes --unix-payload, and a protocol that talkmap knows.'];
    }
    return ['No calls were read here: the edge was idle, or talkmap does not read its protocol. Try a wider time range.'];
  }
  if (place.task) return ["This task's rules selected no call on this edge.", goButton({ task: '' }, '', 'Show the live edge')];
  const wider = details.elsewhere && goButton({ range: '30d', from: '', to: '' }, '', 'Show those from other times');
  if (place.to) return ['No rule selected a call in this time range.', wider, goButton({ from: '', to: '' }, '', 'Go live to start sampling')];
  if (details.started) return ['Sampling has started. Calls show here as they end.'];
  const cause = details.sampling
    ? 'A task is running, but its rules have selected no call on this edge.'
    : 'Calls are kept only when a task or a --rules file selects them, and no task is running.';
  if (session?.role !== 'operator') return [`${cause} To start one, sign in with operator.token.`, wider];
  const failed = edge.errors + edge.unanswered + edge.abandoned + edge.refused_logins;
  const [action, label] = failed ? ['sampleErrors', 'Sample errors for 10 minutes'] : ['sampleAll', 'Sample calls for 1 minute'];
  return [
    cause,
    actionButton(action, label, { class: 'primary' }),
    goButton({ edge: '' }, '', 'Go to tasks'),
    wider,
  ];
}

/**
 * It always takes a line, so that the rows stay under the pointer when it changes.
 * @param {import('./details.js').Listing} listing
 * @param {string} reason
 */
function orderLine({ newer }, reason) {
  const order = reason === 'slow' ? `Calls of ${formatDuration(SLOW_MS)} or more, or slow by their rule.` : 'Newest first.';
  const content = newer ? ['There are newer samples. ', actionButton('newest', 'Show the newest', { class: 'link' })] : [order];
  return element('p', { class: `order ${newer ? 'held' : 'muted'}`, 'data-key': 'order' }, ...content);
}

/**
 * @param {Edge} edge
 * @param {Scene} scene
 * @param {Details} details
 */
function rowsOrCause(edge, scene, details) {
  const { listing, problem } = details;
  if (!listing) return [element('p', { class: problem ? 'empty bad' : 'empty muted' }, problem ? `The samples could not be read: ${problem}.` : 'Loading…')];
  if (listing.samples.length) return [orderLine(listing, scene.place.reason), element('ul', { class: 'rows samples' }, ...listing.samples.map(sampleRow))];
  const [cause, ...steps] = whyNone(edge, scene, details);
  return [
    listing.newer && orderLine(listing, scene.place.reason),
    element('div', { class: 'empty' }, element('p', {}, `No samples. ${cause}`), element('div', { class: 'actions' }, ...steps)),
  ];
}

/**
 * Limits are counted for the whole window, and not by edge.
 * @param {import('../types.js').Capture} capture
 */
function thinningNote({ limits_hit: hits, limit_notes: notes }) {
  const causes = Object.keys(hits).filter(isSampleLimit).map((name) => `${notes?.[name]} (limit ${name}, hit ${formatCounted(hits[name], 'time')}).`);
  const text = `Samples were thinned in this window, on this edge or another. That changes no figure. ${causes.join(' ')}`;
  return causes.length > 0 && element('p', { class: 'muted hint', 'data-key': 'thinned' }, text);
}

/**
 * @param {Edge} edge
 * @param {import('../types.js').Capture} capture
 * @param {Scene} scene
 * @param {Details} details
 */
export function sampleList(edge, capture, scene, details) {
  const { listing } = details;
  const chosen = scene.place.reason;
  const rare = RARE_REASONS.filter(([, field]) => edge[field]).map(([reason]) => reason);
  const filters = [...new Set([...REASONS, ...rare, chosen])].map((reason) => {
    const button = goButton({ reason }, 'chip', formatReason(reason, edge.protocol) || 'any');
    button.setAttribute('aria-pressed', String(reason === chosen));
    return button;
  });
  return element(
    'section',
    { 'data-key': 'Samples' },
    element(
      'div',
      { class: 'spread' },
      element('h3', {}, 'Samples'),
      Boolean(!listing || listing.samples.length || chosen) && element('span', { role: 'group', 'aria-label': 'Reason' }, ...filters),
    ),
    ...rowsOrCause(edge, scene, details),
    element('div', { class: 'actions', 'data-key': 'pages' }, listing?.next && actionButton('older', 'Show older', { class: 'link' })),
    details.notice && element('p', { class: 'bad', role: 'alert', 'data-key': 'notice' }, details.notice),
    edge.calls + edge.unanswered + edge.refused_logins > 0 && thinningNote(capture),
  );
}
