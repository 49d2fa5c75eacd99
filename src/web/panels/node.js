// A node's panel: who it is, and whom it talks to.

import { element } from '../app/dom.js';
import { formatName } from '../app/format.js';
import { backToEdges, edgeList, facts, goButton, heading, nodeNames, section } from './parts.js';

/**
 * @param {import('../types.js').Node} node
 * @param {import('../types.js').Topology} topology
 * @param {import('../app/address.js').Place} place
 */
export function nodePanel(node, topology, place) {
  const nameOf = nodeNames(topology);
  const inbound = topology.edges.filter((edge) => edge.target === node.id);
  const outbound = topology.edges.filter((edge) => edge.source === node.id);
  const focused = place.focus === node.id;
  const toggle = goButton({ focus: focused ? '' : node.id, view: '' }, '', focused ? 'Leave focus' : 'Focus on neighbours');
  toggle.dataset.key = 'focus';
  return [
    element('header', {}, backToEdges(), element('div', { class: 'spread' }, heading(formatName(node)), toggle)),
    facts([
      ['Kind', node.kind === 'process' ? 'Process' : 'Address: no process on this machine is known to own it'],
      ['Host name', node.hostname],
      ['User', node.user],
      ['Unit', node.unit],
      ['Container', node.container],
      ['Pod', node.pod_uid],
      ['Network namespace', node.netns],
      ['PIDs', node.pids?.length ? `${node.pids.join(', ')}${node.pids_truncated ? ' and more' : ''}` : ''],
    ]),
    inbound.length > 0 && section('Called by', edgeList(inbound, nameOf)),
    outbound.length > 0 && section('Calls', edgeList(outbound, nameOf)),
  ];
}
