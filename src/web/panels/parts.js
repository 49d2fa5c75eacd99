// The pieces that panels share.

import { element } from '../app/dom.js';
import { formatBytes, formatCallee, formatCount, formatDuration, formatName, formatPercent, formatRate } from '../app/format.js';
import { beginsHere, compareTrouble, countTrouble } from '../app/trouble.js';

const MAX_LISTED_EDGES = 200;

/**
 * @typedef {import('../app/dom.js').Child} Child
 * @typedef {import('../types.js').Edge} Edge
 * @typedef {import('../types.js').Topology} Topology
 */

/**
 * A button that changes the place; the panel listens for it.
 * @param {Partial<import('../app/address.js').Place>} change
 * @param {string} style
 * @param {...Child} label
 */
export function goButton(change, style, ...label) {
  const target = JSON.stringify(change);
  return element('button', { type: 'button', class: style, 'data-go': target, 'data-key': target }, ...label);
}

/**
 * @param {string} action The name under which an ancestor's listener knows it.
 * @param {string} label
 * @param {import('../app/dom.js').Attributes} [attributes]
 */
export function actionButton(action, label, attributes) {
  return element('button', { type: 'button', 'data-action': action, 'data-key': action, ...attributes }, label);
}

/** @param {...Child} title */
export function heading(...title) {
  return element('h2', { tabindex: -1 }, ...title);
}

export function backToEdges() {
  return goButton({ edge: '', node: '', sample: '', reason: '' }, 'link back', '← All edges');
}

/**
 * @param {string} title
 * @param {...Child} content
 */
export function section(title, ...content) {
  return element('section', { 'data-key': title }, element('h3', {}, title), ...content);
}

/** @param {[string, Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  const rows = known.map(([name, value]) => element('div', { 'data-key': name }, element('dt', {}, name), element('dd', {}, value)));
  return element('dl', { class: 'facts' }, ...rows);
}

/**
 * @param {string[]} titles
 * @param {[string, ...Child[]][]} rows The first cell names the row.
 */
export function figuresTable(titles, rows) {
  const head = element('tr', {}, ...titles.map((title) => element('th', { scope: 'col' }, title)));
  const body = rows.map((cells) => element('tr', { 'data-key': cells[0] }, ...cells.map((cell) => element('td', {}, cell))));
  return element('table', { class: 'figures' }, element('thead', {}, head), element('tbody', {}, ...body));
}

/**
 * @param {Topology} topology
 * @returns {(edge: Edge) => string[]} Gives the names of the caller and the callee.
 */
export function endNames(topology) {
  const nodes = new Map(topology.nodes.map((node) => [node.id, node]));
  return (edge) => {
    const [source, target] = [nodes.get(edge.source), nodes.get(edge.target)];
    return [source ? formatName(source) : edge.source, target ? formatCallee(edge, target) : edge.target];
  };
}

/**
 * Whether talkmap saw only ciphertext. `edge.tls` doesn't tell: it is also set where --tls read the plaintext.
 * @param {Edge} edge
 */
export function isCiphertext(edge) {
  return edge.protocol === 'tls';
}

/** @param {Edge} edge */
export function describeChannel(edge) {
  return `${edge.protocol}${edge.tls && !isCiphertext(edge) ? ' over TLS' : ''}${edge.tls_unread ? ', not read' : ''} · ${edge.transport} ${edge.path ?? edge.port}`;
}

/** @param {Edge} edge */
export function troubleBadges(edge) {
  const texts = edge.trouble.map((kind) => (kind === 'errors' ? `${formatPercent(edge.errors, edge.calls)} errors` : countTrouble(edge, kind)));
  if (beginsHere(edge)) texts.push('begins here');
  const doubt = edge.errors_may_be_missing && element('span', { class: 'badge warning' }, 'errors may be missing');
  return element('span', { class: 'troubles' }, ...texts.map((text) => element('span', { class: 'badge bad' }, `⚠ ${text}`)), doubt);
}

/**
 * Failing edges first, then the busiest.
 * @param {Edge[]} edges
 * @param {(edge: Edge) => string[]} namesOf
 */
export function edgeList(edges, namesOf) {
  const bytes = (/** @type {Edge} */ edge) => edge.request_bytes + edge.response_bytes;
  const sorted = [...edges].sort((a, b) => compareTrouble(a, b) || b.calls - a.calls || bytes(b) - bytes(a));
  const rows = sorted.slice(0, MAX_LISTED_EDGES).map((edge) => {
    const noCalls = edge.one_way ? `${formatCount(edge.one_way)} one-way` : formatBytes(bytes(edge));
    const load = edge.calls ? `${formatRate(edge.calls_per_second)} · p99 ${formatDuration(edge.latency_ms?.p99)}` : noCalls;
    const row = goButton(
      { edge: edge.id, node: '', sample: '', reason: '' },
      'row',
      element('strong', {}, namesOf(edge).join(' → ')),
      troubleBadges(edge),
      element('span', { class: 'muted' }, describeChannel(edge)),
      element('span', { class: 'muted' }, load),
    );
    return element('li', { 'data-key': edge.id }, row);
  });
  const rest = sorted.length - rows.length;
  return element('ul', { class: 'rows' }, ...rows, rest > 0 && element('li', { class: 'muted' }, `And ${rest} more. Search to narrow the list.`));
}
