// A node's panel: who it is, and whom it talks to.

import { element } from '../app/dom.js';
import { formatBytes, formatName, formatPercent } from '../app/format.js';
import { withAgreedHostnames } from '../map/labels.js';
import { NO_PROFILE } from '../profile/sources.js';
import { actionButton, backToEdges, edgeList, endNames, facts, goButton, heading, section } from './parts.js';

const KINDS = [['ON_CPU', 'On-CPU: where it runs'], ['OFF_CPU', 'Off-CPU: where it waits']];
const DURATIONS = [['10s', '10 s'], ['30s', '30 s'], ['1m', '1 min'], ['5m', '5 min']];

/**
 * @param {string} name
 * @param {string} label
 * @param {string[][]} options
 */
function menu(name, label, options) {
  return element('select', { name, 'aria-label': label }, ...options.map(([value, text]) => element('option', { value }, text)));
}

/**
 * @param {import('../types.js').Node} node
 * @param {import('../types.js').Role} role
 * @param {string} problem Why the last try failed.
 */
function profileSection(node, role, problem) {
  const start = actionButton('profile', 'Profile this', { class: 'primary' });
  const reason = role === 'operator' ? problem : "A viewer's token can't start a profile. Sign in with the operator token.";
  start.disabled = role !== 'operator';
  start.setAttribute('aria-describedby', 'profile-reason');
  return section('Profile',
    element('div', { class: 'actions' }, menu('type', 'Kind of profile', KINDS), menu('duration', 'Duration', DURATIONS), start),
    reason && element('p', { id: 'profile-reason', class: problem ? 'bad' : 'muted', role: 'status' }, reason),
    goButton({ ...NO_PROFILE, service: node.service }, 'link back', 'Always-on profiles'));
}

/**
 * The task that "Profile this" starts. It names the service, whose pids may be newer than the map, unless another node has that one too.
 * @param {import('../types.js').Topology} topology
 * @param {string} nodeId
 * @param {Element} container It holds the panel.
 */
export function profileTask({ nodes }, nodeId, container) {
  const node = nodes.find(({ id }) => id === nodeId);
  const shared = nodes.some((other) => other !== node && [other.service, other.name].includes(node?.service ?? ''));
  const chosen = [...container.querySelectorAll('select')].map(({ name, value }) => [name, value]);
  return { ...Object.fromEntries(chosen), ...(shared && node?.pids?.length === 1 ? { pid: node.pids[0] } : { service: node?.service }) };
}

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
      ['CPU', typeof node.cpu_percent === 'number' && `${formatPercent(node.cpu_percent, 100)} of one core`],
      ['Resident memory', node.resident_bytes && formatBytes(node.resident_bytes)],
      ['User', node.user],
      ['Unit', node.unit],
      ['Container', node.container],
      ['Pod', node.pod_uid],
      ['Network namespace', node.netns],
      ['PIDs', node.pids?.length ? `${node.pids.join(', ')}${node.pids_truncated ? ' and more' : ''}` : ''],
    ]),
    session && node.kind === 'process' && profileSection(node, session.role, details.notice),
    inbound.length > 0 && section('Called by', edgeList(inbound, namesOf)),
    outbound.length > 0 && section('Calls', edgeList(outbound, namesOf)),
  ];
}
