// The list of traces, and what the page says of one span.

import { element } from '../app/dom.js';
import { formatDuration, formatName, formatTime } from '../app/format.js';
import { marked } from '../panels/body.js';
import { actionButton, facts, goButton, section } from '../panels/parts.js';
import { messageSection } from '../panels/sample.js';
import { describeCall, statusBadge } from '../panels/sample_list.js';
import { NO_TRACE } from './place.js';
import { describeLink } from './waterfall.js';

/** @typedef {import('../types.js').Span} Span */

/**
 * @param {import('../types.js').TraceSummary} trace
 * @param {import('../app/address.js').Place} place
 */
function listRow({ number, trace_id: id, time, duration_ms: duration, root, origin }, place) {
  const cause = origin && origin.id !== root.id ? ` · fails at ${origin.service}` : '';
  const button = goButton({ ...NO_TRACE, traces_of: place.traces_of, trace: id, tree: String(number) }, '',
    element('strong', {}, root.endpoint),
    element('span', { class: `badge ${root.failed ? 'bad' : origin ? 'warning' : 'good'}` }, root.status ?? 'no answer'),
    element('span', { class: 'muted' }, `${root.service} · ${formatDuration(duration)} · ${formatTime(time)}${cause}`));
  if (id === place.trace && (!place.tree || place.tree === String(number))) button.ariaCurrent = 'true';
  return element('li', { 'data-key': number }, button);
}

/**
 * @param {{traces: import('../types.js').TraceSummary[], next: string | null} | null} list
 * @param {import('../app/address.js').Place} place
 * @param {boolean} paged Whether older ones have been added, so that it no longer follows.
 */
export function listTraces(list, place, paged) {
  const none = place.traces_of ? 'This task has kept no trace.' : 'None is kept.';
  return element('section', {},
    element('h2', {}, place.traces_of ? "The task's traces" : 'Traces'),
    place.traces_of && goButton({ traces_of: '' }, 'link', 'Show all'),
    element('ul', {}, ...(list?.traces ?? []).map((trace) => listRow(trace, place))),
    !list?.traces.length && element('p', { class: 'muted' }, list ? none : 'Loading…'),
    element('div', { class: 'actions' },
      list?.next && actionButton('older', 'Show older', { class: 'link' }),
      paged && actionButton('newest', 'Show the newest', { class: 'link' })));
}

/** @param {Span} span */
export function spanTitle(span) {
  return element('h3', {}, statusBadge(span), ' ', `${formatName(span.source)} → ${formatName(span.target)} `, element('code', {}, ...marked(describeCall(span))));
}

/** @param {Span} span */
export function spanBodies(span) {
  const notKept = span.reason ? 'Not kept: the rule left it out.' : 'Not kept: no rule selected this call.';
  return [
    messageSection('Response', span.response, span.status === null ? 'None came before the connection ended or the request timed out.' : notKept),
    messageSection('Request', span.request, notKept),
    section('Context',
      facts([
        ['Connect', span.connect_failed && 'The callee last tried to connect somewhere, and failed. The map shows where.'],
        ['Login error', span.login_error],
        ['Parent', describeLink(span)],
        ['Began', `${formatDuration(span.offset_ms)} into the trace`],
        ['Took', `${formatDuration(span.duration_ms)}, and ${formatDuration(span.self_ms)} without its own calls`],
        ['Protocol', `${span.protocol}${span.tls ? ' over TLS' : ''}`],
        ["Callee's pid", span.target.pid],
      ]),
      goButton({ page: '', node: '', sample: '', edge: span.edge }, 'link', 'Show its edge on the map')),
  ];
}
