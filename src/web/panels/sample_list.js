// An edge's samples; or why it has none, and what to do about that.

import { element } from '../app/dom.js';
import { formatDuration, formatGrpcStatus, formatReason, formatTime } from '../app/format.js';
import { actionButton, goButton, isCiphertext } from './parts.js';

/**
 * @typedef {import('../types.js').Edge} Edge
 * @typedef {import('../types.js').Sample} Sample
 * @typedef {import('../types.js').Call} Call
 * @typedef {import('./panel.js').Scene} Scene
 * @typedef {import('./details.js').Details} Details
 */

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
  if (place.reason) return ['None was kept for that reason.', goButton({ reason: '' }, '', 'Show every reason')];
  if (!edge.calls && !edge.unanswered && !edge.refused_logins) {
    if (edge.waiting) return ['Its requests are still waiting. One can be sampled only once it is answered or times out.'];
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
 * @param {Edge} edge
 * @param {Scene} scene
 * @param {Details} details
 */
export function sampleList(edge, scene, details) {
  const samples = details.samples ?? [];
  const rare = RARE_REASONS.filter(([reason, field]) => edge[field] || reason === scene.place.reason).map(([reason]) => reason);
  const filters = [...REASONS, ...rare].map((reason) => {
    const button = goButton({ reason }, 'chip', formatReason(reason, edge.protocol) || 'any');
    button.setAttribute('aria-pressed', String(reason === scene.place.reason));
    return button;
  });
  const [cause, ...steps] = whyNone(edge, scene, details);
  return element(
    'section',
    { 'data-key': 'Samples' },
    element(
      'div',
      { class: 'spread' },
      element('h3', {}, 'Samples'),
      Boolean(samples.length || scene.place.reason) && element('span', { role: 'group', 'aria-label': 'Reason' }, ...filters),
    ),
    samples.length
      ? element('ul', { class: 'rows samples' }, ...samples.map(sampleRow))
      : element('div', { class: 'empty' }, element('p', {}, `No samples. ${cause}`), element('div', { class: 'actions' }, ...steps)),
    element(
      'div',
      { class: 'actions', 'data-key': 'pages' },
      details.next && actionButton('older', 'Show older', { class: 'link' }),
      details.behind && actionButton('newest', 'Show the newest', { class: 'link' }),
    ),
    details.notice && element('p', { class: 'bad', role: 'alert' }, details.notice),
  );
}
