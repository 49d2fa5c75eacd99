// The panel with nothing selected: the edges, failing first.

import { element } from '../app/dom.js';
import { failuresOf, summarize } from '../app/trouble.js';
import { nodeMatches } from '../map/labels.js';
import { describeChannel, edgeList, endNames, goButton, heading } from './parts.js';

/**
 * @param {import('../types.js').Topology} topology
 * @param {import('../app/address.js').Place} place
 */
export function overviewPanel(topology, place) {
  const namesOf = endNames(topology);
  const wanted = place.search.trim().toLowerCase();
  const focus = topology.nodes.some((node) => node.id === place.focus) ? place.focus : '';
  const found = new Set(topology.nodes.filter((node) => nodeMatches(node, wanted)).map((node) => node.id));
  const edges = topology.edges
    .filter((edge) => !focus || edge.source === focus || edge.target === focus)
    .filter((edge) => found.has(edge.source) || found.has(edge.target) || `${describeChannel(edge)} ${edge.hostname ?? ''}`.toLowerCase().includes(wanted));
  const summary = element('span', { class: edges.some(failuresOf) ? 'bad' : 'muted' }, summarize(edges, topology.window));
  const unseen = topology.capture.unseen.join(', ').replaceAll('_', ' ');
  const none = wanted
    ? [element('p', {}, `No edge matches “${place.search}”.`), goButton({ search: '' }, '', 'Clear the search')]
    : [element('p', { class: 'muted' }, 'Edges are listed here, failing ones first, once something talks.')];
  return [
    element('header', { class: 'spread' }, heading('Edges'), summary),
    edges.length ? edgeList(edges, namesOf) : element('div', { class: 'empty' }, ...none),
    unseen && element('p', { class: 'muted' }, `Not seen by this capture (${topology.capture.backend}): ${unseen}. talkmap doctor says why.`),
  ];
}
