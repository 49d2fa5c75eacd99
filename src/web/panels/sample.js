// One sample: the response first, since that is what people look for in an incident.

import { causeOf, isAway } from '../app/api.js';
import { element, fill, saveFile } from '../app/dom.js';
import { formatDuration, formatLocal, formatName, formatReason } from '../app/format.js';
import { NO_TRACE } from '../traces/place.js';
import { bodyView, marked } from './body.js';
import { canReplay, curlCommand } from './curl.js';
import { facts, goButton, heading, section } from './parts.js';
import { describeCall, statusBadge } from './sample_list.js';

/** @typedef {import('../types.js').Sample} Sample */

/**
 * @param {string} side
 * @param {import('../types.js').Message | null} message
 * @param {string} absence
 */
export function messageSection(side, message, absence) {
  if (!message) return section(side, element('p', { class: 'muted' }, absence));
  const rows = message.headers.map(([name, value]) =>
    element('tr', {}, element('th', { scope: 'row' }, ...marked(name)), element('td', {}, ...marked(value))),
  );
  const headers = element('table', { class: 'headers', 'aria-label': `${side} headers` }, element('tbody', {}, ...rows));
  return section(side, ...bodyView(message, side), rows.length > 0 && headers);
}

/**
 * The clipboard API is missing on plain HTTP beyond loopback. There the command is selected and copied the old way,
 * and it stays on show in case that fails too.
 * @param {Sample} sample
 * @param {string} command
 * @param {HTMLElement} outcome
 */
async function copyCommand(sample, command, outcome) {
  const shown = element('pre', { tabindex: 0, role: 'group', 'aria-label': 'curl command' }, command);
  const status = element('p', { role: 'status' });
  const warnings = [
    command.includes('REDACTED') && 'Put the real values in place of REDACTED.',
    sample.request?.truncated && 'The body is only the part that was kept.',
    !sample.request && 'The headers and the body were not kept.',
  ];
  fill(outcome, status, shown);
  let copied = true;
  try {
    await navigator.clipboard.writeText(command);
  } catch {
    getSelection()?.selectAllChildren(shown);
    copied = document.execCommand('copy');
  }
  status.textContent = [copied ? 'Copied.' : 'Press Ctrl+C to copy the selected command.', ...warnings].filter(Boolean).join(' ');
}

/**
 * @param {Sample} sample
 * @param {import('../app/api.js').Api} api
 * @param {HTMLElement} outcome
 */
async function downloadHar(sample, api, outcome) {
  outcome.querySelector('[role=alert]')?.remove();
  try {
    saveFile(await api.getFile(`/samples/${encodeURIComponent(sample.id)}`, { format: 'har' }), `talkmap-${sample.id}.har`);
  } catch (error) {
    fill(outcome, element('p', { class: 'bad', role: 'alert', 'data-passes': isAway(error) }, `The HAR could not be downloaded: ${causeOf(error)}.`));
  }
}

/** @param {unknown} error Why it could not be read. */
export function missingSample(error) {
  const next = isAway(error) ? 'It shows here once the daemon is back.' : 'Go back for those that are kept.';
  return [
    element('header', {}, goButton({ sample: '' }, 'link back', '← Back'), heading('No sample to show')),
    element('p', { class: 'empty', role: 'alert' }, `It could not be read: ${causeOf(error)}. ${next}`),
  ];
}

/**
 * A sample never changes, so this is built once and not patched.
 * @param {Sample} sample
 * @param {import('../app/api.js').Api} api
 * @param {() => import('../types.js').Edge | undefined} findEdge
 */
export function samplePanel(sample, api, findEdge) {
  const party = (/** @type {import('../types.js').Party} */ end) => (end.pid ? `${formatName(end)} (pid ${end.pid})` : formatName(end));
  const outcome = element('div', { class: 'outcome' });
  const copy = () => copyCommand(sample, curlCommand(sample, findEdge()), outcome);
  const notKept = 'Not kept: the rule left it out, or it passed before sampling began.';
  return [
    element(
      'header',
      {},
      goButton({ sample: '', node: '', edge: sample.edge }, 'link back', `← ${formatName(sample.source)} → ${formatName(sample.target)}`),
      heading(statusBadge(sample), ' ', ...marked(describeCall(sample))),
      element('span', { class: 'muted' }, `${formatLocal(sample.time).replace('T', ' ')} · ${formatDuration(sample.duration_ms)}`),
    ),
    element(
      'div',
      { class: 'actions' },
      sample.trace_id && goButton({ ...NO_TRACE, trace: sample.trace_id }, '', 'Open trace'),
      canReplay(sample) && element('button', { type: 'button', onclick: copy }, 'Copy as curl'),
      element('button', { type: 'button', onclick: () => downloadHar(sample, api, outcome) }, 'Download HAR'),
    ),
    outcome,
    sample.login_error && !sample.response?.body && element('p', { class: 'bad' }, ...marked(sample.login_error)),
    messageSection('Response', sample.response, sample.status === null ? 'None came before the connection ended or the request timed out.' : notKept),
    messageSection('Request', sample.request, notKept),
    section(
      'Context',
      facts([
        ['Caller', party(sample.source)],
        ['Callee', party(sample.target)],
        ['Port', sample.port],
        ['Socket', sample.path],
        ['Protocol', `${sample.protocol}${sample.tls ? ' over TLS' : ''}`],
        ['HTTP status', sample.grpc_status && sample.status],
        ['Endpoint', sample.endpoint],
        ['Trace ID', sample.trace_id],
        ['Kept for', formatReason(sample.reason, sample.protocol)],
        ['Rule', sample.rule],
        ['Task', sample.task],
      ]),
    ),
  ];
}
