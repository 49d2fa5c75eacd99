// A task in words, for the lists that show one.

import { element } from '../app/dom.js';
import { MEASUREMENTS, describeTrigger } from '../policies/words.js';
import { EVENTS, eventLabel } from './events.js';

/** @typedef {import('../types.js').Task} Task */

export const TYPE_NAMES = { NETWORK: 'Network', ON_CPU: 'On-CPU', OFF_CPU: 'Off-CPU', WALL: 'Wall time', HEAP: 'Heap', PPROF: 'Go', ASYNC_PROFILER: 'Java', TRACE: 'Trace' };
const TONES = { scheduled: 'warning', running: 'good', done: 'muted', failed: 'bad', interrupted: 'bad' };

/** @param {Task} task */
export function isActive(task) {
  return task.state === 'running' || task.state === 'scheduled';
}

/** @param {Task} task */
export function isProfiling(task) {
  return task.type !== 'NETWORK';
}

/**
 * "On-CPU", or "Java (CPU, Locks)".
 * @param {Task} task
 */
export function typeOf({ type, events = [] }) {
  return EVENTS[type] ? `${TYPE_NAMES[type]} (${events.map(eventLabel).join(', ')})` : TYPE_NAMES[type];
}

/** @param {Task} task */
export function targetOf(task) {
  return task.service ?? (task.pid ? `pid ${task.pid}` : 'All processes');
}

/**
 * For a profiling task.
 * @param {Task} task
 */
export function titleOf(task) {
  return task.name || targetOf(task);
}

/** @param {Task} task */
export function stateBadge(task) {
  return element('span', { class: `badge ${TONES[task.state]}` }, task.state);
}

/**
 * Why a policy started it, with a link to that policy.
 * @param {import('../types.js').Trigger} trigger
 */
export function triggerLine(trigger) {
  const { monitor, threshold, service } = trigger;
  const link = element('a', { href: `#${new URLSearchParams({ page: 'policies', policy: service })}` }, `the policy for ${service === '*' ? 'every process' : service}`);
  return element('p', { class: 'warning' }, 'Fired by ', link, `: ${describeTrigger(trigger)}, with a threshold of ${threshold}${MEASUREMENTS[monitor].unit}.`);
}
