// A node's panel: who it is, and whom it talks to.

import { element } from '../app/dom.js';
import { formatBytes, formatName, formatPercent } from '../app/format.js';
import { withAgreedHostnames } from '../map/labels.js';
import { backToEdges, edgeList, endNames, facts, goButton, heading, section } from './parts.js';
import { profileSection } from './profiling.js';

/**
 * @param {import('../types.js').Node} node
 * @param {import('../types.js').Topology} topology
 * @param {import('./panel.js').Scene} scene
 * @param {import('./details.js').Details} details
 */
export function nodePanel(node, topology, { place, session }, details) {
  const namesOf = endNames(topology);
  const inbound = topology.edges.filter((edge) => edge.target === node.id);
  const outbound = topology.edges.filter((edge) => edge.source === node.id);
  const hostnames = new Set([...inbound, node].map(({ hostname }) => hostname).filter(Boolean));
  const title = formatName(withAgreedHostnames({ ...topology, nodes: [node] })[0]);
  const focused = place.focus === node.id;
  const toggle = goButton({ focus: focused ? '' : node.id, view: '' }, '', focused ? 'Leave focus' : 'Focus on neighbours');
  toggle.dataset.key = 'focus';
  return [
    element('header', {}, backToEdges(), element('div', { class: 'spread' }, heading(title), toggle)),
    facts([
      ['Kind', node.kind === 'process' ? 'Process' : 'Address: no process on this machine is known to own it'],
      ['Program', node.kind === 'process' && node.name !== node.service && node.name],
      [hostnames.size > 1 ? 'Host names' : 'Host name', [...hostnames].join(', ')],
      ['CPU', typeof node.cpu_percent === 'number' && `${formatPercent(node.cpu_percent, 100)} of one core, on average`],
      ['Resident memory', node.resident_bytes && formatBytes(node.resident_bytes)],
      ['User', node.user],
      ['Unit', node.unit],
      ['Container', node.container],
      ['Pod', node.pod_uid],
      ['Network namespace', node.netns],
      ['PIDs', node.pids?.length ? `${node.pids.join(', ')}${node.pids_truncated ? ' and more' : ''}` : ''],
    ]),
    session && node.kind === 'process' && profileSection(node, session.role, details),
    inbound.length > 0 && section('Called by', edgeList(inbound, namesOf)),
    outbound.length > 0 && section('Calls', edgeList(outbound, namesOf)),
  ];
}
