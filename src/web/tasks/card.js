// One task, as a card of the list and as the header of its own map.

import { element } from '../app/dom.js';
import { formatCount, formatCounted, formatDuration, formatTime } from '../app/format.js';
import { describeKept, describeSampling, hasResult, isActive, isProfiling, stateBadge, targetOf, triggerLine, typeOf } from './describe.js';

/**
 * @typedef {import('../types.js').Task} Task
 * @typedef {object} Stopping
 * @property {(() => void) | null} onStop Null for a viewer.
 * @property {string} failure Why the last Stop failed, or empty.
 */

/** @param {Task} task */
function describeTimes(task) {
  const start = formatTime(task.start);
  if (task.cancelled) return `cancelled at ${formatTime(task.cancelled)}, was to start at ${start}`;
  if (task.end) return task.end === task.start ? start : `${start} to ${formatTime(task.end)}`;
  const ending = isProfiling(task) ? 'it is read' : 'stopped';
  return `from ${start} until ${task.duration_ms ? formatTime(Date.parse(task.start) + task.duration_ms) : ending}`;
}

/**
 * What it keeps, a line each.
 * @param {Task} task
 * @param {boolean} inFull
 */
function describeWork(task, inFull) {
  if (task.type === 'TRACE') {
    return [`Up to ${formatCounted(task.max_traces ?? 0, 'trace')} of ${task.endpoint ?? 'requests'} that take ${formatDuration(task.min_duration_ms)} or more, with stacks`];
  }
  if (isProfiling(task)) {
    const { profile } = task;
    const size = profile ? `, stacks: ${formatCount(profile.stacks)} kept, ${formatCount(profile.lost)} lost, ${formatCount(profile.cut)} cut` : '';
    return [`${typeOf(task)} profile${size}`];
  }
  if (!task.samplings.length) return ['No rules: it keeps only a map'];
  return task.samplings.map((sampling) => element('span', {},
    element('code', {}, describeSampling(sampling, task.samplings.length === 1)),
    inFull && element('span', { class: 'muted' }, ` · ${describeKept(sampling)}`)));
}

/**
 * @param {Task} task
 * @param {Stopping} stopping
 * @param {HTMLElement | false} button The one after Stop.
 * @param {boolean} isOpened
 */
function createParts(task, { onStop, failure }, button, isOpened) {
  const title = element(isOpened ? 'h2' : 'h3', { id: `${isOpened ? 'opened-' : ''}task-${task.id}` }, task.name || `Task ${task.id}`);
  const buttons = [isActive(task) && onStop && element('button', { type: 'button', onclick: onStop }, 'Stop'), button];
  for (const each of buttons) if (each) each.setAttribute('aria-describedby', title.id);
  return [
    element('div', { class: 'task-line' }, title, stateBadge(task), ...buttons),
    failure ? element('p', { class: 'bad', role: 'alert' }, failure) : null,
    element('p', { class: 'muted' }, `${targetOf(task)} · ${describeTimes(task)}`),
    ...describeWork(task, isOpened).map((line) => element('p', {}, line)),
    task.trigger && triggerLine(task.trigger),
    task.error && element('p', { class: 'bad' }, `Cause: ${task.error}`),
  ];
}

/**
 * @param {Task} task
 * @param {Stopping} stopping
 * @param {() => void} onOpen
 */
export function createCard(task, stopping, onOpen) {
  const open = hasResult(task) && element('button', { type: 'button', onclick: onOpen }, 'Open');
  return element('li', { class: 'task-card' }, ...createParts(task, stopping, open, false));
}

/**
 * @param {string} id
 * @param {Task | undefined} task Undefined until the list has it.
 * @param {Stopping} stopping
 * @param {() => void} onLeave
 */
export function createHeader(id, task, stopping, onLeave) {
  const leave = element('button', { type: 'button', onclick: onLeave }, 'Leave this task');
  const parts = task ? createParts(task, stopping, leave, true) : [element('div', { class: 'task-line' }, element('h2', {}, `Task ${id}`), leave)];
  const note = task && !hasResult(task) ? 'This task has not run, so it has no map.' : 'Showing only what this task saw.';
  return element('section', { class: 'task-header', 'aria-label': 'Opened task' }, ...parts, element('p', { class: 'task-note' }, note));
}
