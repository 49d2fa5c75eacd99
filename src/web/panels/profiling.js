// "Profile this": the kinds of profile that a node can have, and the task that starts one.

import { element } from '../app/dom.js';
import { capitalize } from '../policies/words.js';
import { NO_PROFILE } from '../profile/sources.js';
import { EVENTS, eventLabel, eventMembers, isSnapshot } from '../tasks/events.js';
import { actionButton, goButton, section } from './parts.js';

/**
 * @typedef {import('../types.js').Offer} Offer
 * @typedef {{type: string, event: string, duration: string}} Choice What the menus say. Several events are joined by commas.
 */

const KINDS = [
  ['ON_CPU', 'On-CPU: where it runs'], ['OFF_CPU', 'Off-CPU: where it waits'], ['WALL', 'Wall time: runs and waits'],
  ['HEAP', 'Heap: what takes memory'], ['PPROF', 'Go: from its own pprof'], ['ASYNC_PROFILER', 'Java: from the JVM'],
];
const DURATIONS = [['10s', '10 s'], ['30s', '30 s'], ['1m', '1 min'], ['5m', '5 min']];
const JAVA_USUAL = ['CPU,ALLOC,LOCK', 'CPU, allocations and locks'];

/** @returns {Choice} */
export function firstChoice() {
  return { type: KINDS[0][0], event: '', duration: DURATIONS[0][0] };
}

/** @param {string} type */
function eventOptions(type) {
  return [...(type === 'ASYNC_PROFILER' ? [JAVA_USUAL] : []), ...(EVENTS[type] ?? []).map((event) => [event, eventLabel(event)])];
}

/** @param {Choice} choice */
function eventsOf({ type, event }) {
  const options = eventOptions(type);
  return (options.find(([value]) => value === event) ?? options[0])?.[0].split(',') ?? [];
}

/**
 * Why the node can't have it; otherwise empty.
 * @param {Offer[]} offers
 * @param {string} type
 * @param {string[]} events
 */
function reasonFor(offers, type, events) {
  return offers.find((offer) => offer.type === type && offer.reason && (!offer.event || events.includes(offer.event)))?.reason ?? '';
}

/**
 * What does not apply stays in the menu, so that choosing it tells why.
 * @param {keyof Choice} name
 * @param {string} label
 * @param {string[][]} options
 * @param {string} chosen
 * @param {(value: string) => boolean} applies
 */
function menu(name, label, options, chosen, applies = () => true) {
  return element('select', { name, 'aria-label': label, 'data-key': `${name} ${options[0][0]}` },
    ...options.map(([value, text]) => element('option', { value, selected: value === chosen }, applies(value) ? text : `${text} (unavailable)`)));
}

/**
 * @param {import('../types.js').Node} node
 * @param {import('../types.js').Role} role
 * @param {import('./details.js').Details} details
 */
export function profileSection(node, role, { choice, offers, notice }) {
  const { type } = choice;
  const events = eventsOf(choice);
  const unfit = reasonFor(offers ?? [], type, events);
  const start = actionButton('profile', 'Profile this', { class: 'primary' });
  const reason = role === 'operator' ? notice || (unfit && `${capitalize(unfit)}.`) : "A viewer's token can't start a profile. Sign in with the operator token.";
  start.disabled = role !== 'operator' || Boolean(unfit);
  start.setAttribute('aria-describedby', 'profile-reason');
  return section('Profile',
    element('div', { class: 'actions' },
      menu('type', 'Kind of profile', KINDS, type, (each) => offers?.some((offer) => offer.type === each && !offer.reason) ?? true),
      EVENTS[type] && menu('event', 'Event', eventOptions(type), events.join(), (each) => !reasonFor(offers ?? [], type, each.split(','))),
      !isSnapshot(type, events) && menu('duration', 'Duration', DURATIONS, choice.duration),
      start),
    reason && element('p', { id: 'profile-reason', class: notice ? 'bad' : 'muted', role: 'status' }, reason),
    goButton({ ...NO_PROFILE, service: node.service }, 'link back', 'Always-on profiles'));
}

/**
 * It names the service, whose pids may be newer than the map, unless another node has that one too.
 * @param {import('../types.js').Topology} topology
 * @param {string} nodeId
 */
export function profileTarget({ nodes }, nodeId) {
  const node = nodes.find(({ id }) => id === nodeId);
  const shared = nodes.some((other) => other !== node && [other.service, other.name].includes(node?.service ?? ''));
  return shared && node?.pids?.length === 1 ? { pid: node.pids[0] } : { service: node?.service };
}

/**
 * The task that "Profile this" starts.
 * @param {import('../types.js').Topology} topology
 * @param {string} nodeId
 * @param {Choice} choice
 */
export function profileTask(topology, nodeId, choice) {
  const { type } = choice;
  const events = eventsOf(choice);
  return { type, ...eventMembers(type, events), duration: isSnapshot(type, events) ? undefined : choice.duration, ...profileTarget(topology, nodeId) };
}
