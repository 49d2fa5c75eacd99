// The panel with nothing selected: the edges, failing first.

import { showingAll } from '../app/address.js';
import { element } from '../app/dom.js';
import { formatCount, formatCounted } from '../app/format.js';
import { failuresOf, summarize } from '../app/trouble.js';
import { findMatches } from '../map/labels.js';
import { edgeList, endNames, goButton, heading } from './parts.js';

/**
 * @param {import('../types.js').Edge[]} hidden
 * @param {import('../app/address.js').Place} place
 */
function hiddenLine(hidden, place) {
  const failing = hidden.filter(failuresOf).length;
  const text = `The filter hides ${formatCounted(hidden.length, 'edge')}${failing ? `, ${formatCount(failing)} failing` : ''}.`;
  return element('p', { class: 'spread', 'data-key': 'hidden' }, element('span', { class: failing ? 'bad' : 'muted' }, text), goButton(showingAll(place), 'link', 'Show all'));
}

/**
 * @param {import('../types.js').Topology} topology
 * @param {import('../app/address.js').Place} place
 */
export function overviewPanel(topology, place) {
  const namesOf = endNames(topology);
  const focus = topology.nodes.some((node) => node.id === place.focus) ? place.focus : '';
  const found = findMatches(topology, place.search).edges;
  const isListed = (/** @type {import('../types.js').Edge} */ edge) => found.has(edge.id) && (!focus || edge.source === focus || edge.target === focus);
  const edges = topology.edges.filter(isListed);
  const hidden = topology.edges.filter((edge) => !isListed(edge));
  const summary = element('span', { class: edges.some(failuresOf) ? 'bad' : 'muted' }, hidden.length > 0 && 'Filtered: ', summarize(edges, topology.window));
  const unseen = topology.capture.unseen.join(', ').replaceAll('_', ' ');
  const none = hidden.length ? `No edge matches “${place.search}”.` : 'The edges that were seen are listed here, failing ones first.';
  return [
    element('header', { class: 'spread' }, heading('Edges'), summary),
    hidden.length > 0 && hiddenLine(hidden, place),
    edges.length ? edgeList(edges, namesOf) : element('p', { class: 'empty muted' }, none),
    unseen && element('p', { class: 'muted' }, `Not seen by this capture (${topology.capture.backend}): ${unseen}. talkmap doctor says why.`),
  ];
}
