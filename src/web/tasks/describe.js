// A task in words, for the lists that show one.

import { element } from '../app/dom.js';
import { MEASUREMENTS, describeTrigger } from '../policies/words.js';
import { EVENTS, eventLabel } from './events.js';

/**
 * @typedef {import('../types.js').Task} Task
 * @typedef {import('../types.js').Sampling} Sampling
 */

export const TYPE_NAMES = { NETWORK: 'Network', ON_CPU: 'On-CPU', OFF_CPU: 'Off-CPU', WALL: 'Wall time', HEAP: 'Heap', PPROF: 'Go', ASYNC_PROFILER: 'Java', TRACE: 'Trace' };
const TONES = { scheduled: 'warning', running: 'good', done: 'muted', cancelled: 'muted', failed: 'bad', interrupted: 'bad' };

/**
 * @param {unknown} amount
 * @param {string} unit That of a bare number.
 */
function withUnit(amount, unit) {
  return Number.isNaN(Number(amount)) ? String(amount) : `${amount} ${unit}`;
}

/** @param {Task} task */
export function isActive(task) {
  return task.state === 'running' || task.state === 'scheduled';
}

/**
 * Its state as a person is told it. The API calls a cancelled task `done`.
 * @param {Task} task
 */
export function stateOf(task) {
  return task.cancelled ? 'cancelled' : task.state;
}

/**
 * Whether there is anything to open.
 * @param {Task} task
 */
export function hasResult(task) {
  return !['scheduled', 'cancelled', 'failed'].includes(stateOf(task));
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
  return element('span', { class: `badge ${TONES[stateOf(task)]}` }, stateOf(task));
}

/**
 * One of a task's rules in words: "^/pay: failed calls or at least 250 ms". `when_5xx` selects the failures of every protocol.
 * @param {Sampling} sampling
 * @param {boolean} alone Whether the task has no other rule.
 */
export function describeSampling(sampling, alone) {
  const { uri_pattern: pattern, when_4xx: when4xx, when_5xx: when5xx, min_duration: least = null, protocols } = sampling;
  const slow = least !== null && `at least ${withUnit(least, 'ms')}`;
  const conditions = [when5xx && 'failed calls', when4xx && 'HTTP 4xx', slow].filter(Boolean).join(' or ');
  const otherwise = when4xx === false || when5xx === false ? 'nothing' : 'every call';
  return `${pattern || (alone ? 'Any URI' : 'Other URIs')}${protocols ? ` (${protocols.join(', ')})` : ''}: ${conditions || otherwise}`;
}

/**
 * What a rule keeps of a call: "keeps the request and the response (up to 1KiB)".
 * @param {Sampling} sampling
 */
export function describeKept({ setting, max_per_second: rate }) {
  const sides = ['request', 'response'].filter((side) => setting?.[`require_${side}`] !== false).map((side) => {
    const size = setting?.[`max_${side}_size`];
    return `the ${side}${size ? ` (up to ${withUnit(size, 'B')})` : ''}`;
  });
  return `keeps ${setting?.metadata_only ? 'only metadata' : sides.join(' and ')}${rate ? `, at most ${rate} a second` : ''}`;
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
