// An edge's panel: its figures, charts, samples, endpoints and statuses.

import { element } from '../app/dom.js';
import { formatBytes, formatCount, formatDuration, formatGrpcStatus, formatPercent, formatRate } from '../app/format.js';
import { explainTrouble } from '../app/trouble.js';
import { callsOut } from './calls_out.js';
import { charts } from './charts.js';
import { endpointTable } from './endpoints.js';
import { backToEdges, describeChannel, endNames, facts, figuresTable, goButton, heading, section, troubleBadges } from './parts.js';
import { sampleList } from './sample_list.js';

/** @typedef {import('../types.js').Edge} Edge */

const UNKNOWN_STATUSES = 'Some statuses were not seen, as on an HTTP/2 connection that began before the capture, so errors may be missing.';

/** @param {Edge} edge */
function headline(edge) {
  const tiles = facts([
    ['Calls', formatCount(edge.calls)],
    ['One-way', edge.one_way ? formatCount(edge.one_way) : ''],
    ['Rate', formatRate(edge.calls_per_second)],
    ['Errors', element('span', { class: edge.errors ? 'bad' : null }, formatCount(edge.errors))],
    ['p50', formatDuration(edge.latency_ms?.p50)],
    ['p99', formatDuration(edge.latency_ms?.p99)],
  ]);
  tiles.className = tiles.dataset.key = 'tiles';
  return tiles;
}

/**
 * gRPC's come first, since its calls fail with the HTTP status 200.
 * @param {Edge} edge
 */
function statusTables(edge) {
  /** @type {(title: string, counts: Record<string, number>, nameOf: (code: string) => string) => HTMLElement} */
  const table = (title, counts, nameOf) => {
    const made = figuresTable(
      [title, 'Calls', 'Share'],
      Object.entries(counts).map(([code, calls]) => [nameOf(code), formatCount(calls), formatPercent(calls, edge.calls)]),
    );
    made.dataset.key = title;
    return made;
  };
  if (!edge.grpc_status) return [table('Status', edge.status, String)];
  return [table('gRPC status', edge.grpc_status, formatGrpcStatus), table('HTTP status', edge.status, String)];
}

/** @param {import('../types.js').Latency | null} latency */
function describeLatency(latency) {
  return Object.entries(latency ?? {}).map(([name, value]) => `${name}\u00a0${formatDuration(value).replace(' ', '\u00a0')}`).join(' · ');
}

/** @param {Edge} edge */
function totals(edge) {
  return facts([
    ['Latency', describeLatency(edge.latency_ms)],
    ['Request bytes', formatBytes(edge.request_bytes)],
    ['Response bytes', formatBytes(edge.response_bytes)],
    ['Connections', `${formatCount(edge.connections)} new, ${formatCount(edge.open_connections)} open`],
    ['Connect time', describeLatency(edge.connect_ms)],
    ['Failed connects', formatCount(edge.failed_connects)],
    ['Resets', formatCount(edge.resets)],
    ['Unanswered', formatCount(edge.unanswered)],
    ['One-way messages', edge.one_way ? formatCount(edge.one_way) : ''],
    ['Retransmits', formatCount(edge.retransmits)],
    ['Round trip', formatDuration(edge.rtt_ms)],
  ]);
}

/**
 * @param {Edge} edge
 * @param {import('../types.js').Topology} topology
 * @param {import('./panel.js').Scene} scene
 * @param {import('./details.js').Details} details
 */
export function edgePanel(edge, topology, scene, details) {
  const [caller, callee] = endNames(topology)(edge);
  const reasons = explainTrouble(edge);
  const end = (/** @type {string} */ node, /** @type {string} */ name) => goButton({ edge: '', reason: '', node }, 'link', name);
  return [
    element(
      'header',
      {},
      backToEdges(),
      heading(end(edge.source, caller), ' → ', end(edge.target, callee)),
      element('div', { class: 'spread' }, element('span', { class: 'muted' }, describeChannel(edge)), troubleBadges(edge)),
    ),
    headline(edge),
    reasons.length > 0 && element('ul', { class: 'reasons bad', 'data-key': 'reasons' }, ...reasons.map((text) => element('li', {}, text))),
    edge.errors_may_be_missing && element('p', { class: 'warning', 'data-key': 'unknown' }, UNKNOWN_STATUSES),
    edge.tls_unread && element('p', { class: 'warning', 'data-key': 'unread' }, `TLS was not read: ${edge.tls_unread}.`),
    details.problem && element('p', { class: 'bad', 'data-key': 'problem' }, `Charts and samples could not be updated: ${details.problem}.`),
    details.series && charts(details.series, details.cursor),
    scene.session && Boolean(details.series || details.listing || details.problem) && sampleList(edge, topology.capture, scene, details),
    edge.endpoints.length > 0 && section('Endpoints', endpointTable('endpoint', edge.endpoints, scene, details)),
    callsOut(edge, topology),
    edge.statements && section('Statements', endpointTable('statement', edge.statements, scene, details)),
    edge.calls > 0 && section('Statuses', ...statusTables(edge)),
    section('Totals', totals(edge)),
  ];
}
