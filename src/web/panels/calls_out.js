// What an edge's endpoints call while they serve a request.

import { element } from '../app/dom.js';
import { formatPercent } from '../app/format.js';
import { endNames, figuresTable, goButton, section } from './parts.js';

/**
 * Null unless calls were linked, and some endpoint made one.
 * @param {import('../types.js').Edge} edge
 * @param {import('../types.js').Topology} topology
 */
export function callsOut(edge, topology) {
  const namesOf = endNames(topology);
  const tables = edge.endpoints.flatMap(({ name, calls_out: calls = [] }) => {
    const table = figuresTable([name, 'Per request', 'Of its time'], calls.map((call) => [
      `${call.edge} ${call.endpoint}`,
      String(Number(call.per_call.toPrecision(3))),
      formatPercent(call.time_share, 1),
    ]));
    table.dataset.key = name;
    table.querySelectorAll('td:first-child').forEach((cell, index) => {
      const { edge: id, endpoint } = calls[index];
      const called = topology.edges.find((each) => each.id === id);
      cell.replaceChildren(called ? goButton({ edge: id, reason: '' }, 'link', `${namesOf(called)[1]}: ${endpoint}`) : endpoint);
    });
    return calls.length ? [table] : [];
  });
  return tables.length ? section('Calls out', ...tables, element('p', { class: 'muted' }, 'These include inferred links.')) : null;
}
