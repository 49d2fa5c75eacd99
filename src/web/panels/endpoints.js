// An edge's endpoints or statements, failing ones first. With a daemon to ask, a name opens its charts under its row.

import { element } from '../app/dom.js';
import { formatCount, formatDuration } from '../app/format.js';
import { charts } from './charts.js';
import { figuresTable, goButton } from './parts.js';

/**
 * @param {'endpoint' | 'statement'} kind
 * @param {import('../types.js').Endpoint[]} endpoints
 * @param {import('./panel.js').Scene} scene
 * @param {import('./details.js').Details} details
 */
export function endpointTable(kind, endpoints, { place, session }, { charted, cursor, problem }) {
  const sorted = [...endpoints].sort((a, b) => b.errors - a.errors || b.calls - a.calls);
  const table = figuresTable(
    [kind === 'endpoint' ? 'Endpoint' : 'Statement', 'Calls', 'Errors', 'p50', 'p99'],
    sorted.map(({ name, calls, errors, one_way: oneWay, latency_ms: latency }) => [
      name,
      oneWay ? `${calls ? `${formatCount(calls)} + ` : ''}${formatCount(oneWay)} one-way` : formatCount(calls),
      element('span', { class: errors ? 'bad' : 'muted' }, formatCount(errors)),
      formatDuration(latency?.p50),
      formatDuration(latency?.p99),
    ]),
  );
  if (!session) return table;
  for (const cell of table.querySelectorAll('td:first-child')) {
    const name = cell.textContent ?? '';
    const open = name === place[kind];
    const button = goButton({ endpoint: '', statement: '', [kind]: open ? '' : name }, 'link', name);
    button.dataset.key = kind;
    button.setAttribute('aria-expanded', String(open));
    cell.replaceChildren(button);
    if (!open) continue;
    const failure = problem && element('p', { class: 'bad' }, `Its charts could not be read: ${problem}.`);
    const content = charted?.[kind] === name ? charts(charted.series, cursor, name) : failure;
    if (content) cell.parentElement?.after(element('tr', {}, element('td', { colspan: 5 }, content)));
  }
  return table;
}
