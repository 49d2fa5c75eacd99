// One policy of the list. Cards are patched in place, so their buttons name actions and the list listens.

import { element } from '../app/dom.js';
import { formatTime } from '../app/format.js';
import { TARGETS, capitalize, describeChecker, describeProcesses, describeService, describeTimes, describeTrigger } from './words.js';

/**
 * @typedef {import('./types.js').Policy} Policy
 * @typedef {import('./types.js').FiredTask} FiredTask
 */

/** How many process names, and how many of a target's tasks, a card shows until it is expanded. */
const BRIEF_PROCESSES = 6;
const BRIEF_TASKS = 3;

/**
 * @param {string} action
 * @param {string} label
 * @param {import('../app/dom.js').Attributes} attributes
 */
function actionButton(action, label, attributes) {
  return element('button', { type: 'button', 'data-action': action, 'data-key': action, ...attributes }, label);
}

/** @param {FiredTask} task */
function taskRow(task) {
  const name = `Task ${task.id}`;
  return element('li', { 'data-key': task.id },
    task.state === 'failed' ? name : actionButton('open', name, { class: 'link', 'data-task': task.id }),
    element('span', { class: 'muted' }, ` · ${formatTime(task.start)} · ${describeTrigger(task.trigger)} · `),
    element('span', { class: task.error ? 'bad' : task.state === 'running' ? 'good' : 'muted' }, task.error ? `${task.state}: ${task.error}` : task.state));
}

/**
 * @param {Policy['policy'][number]} target
 * @param {import('./types.js').Firings | undefined} firings
 * @param {FiredTask[]} tasks
 */
function targetRow({ type, checkers }, firings, tasks) {
  const { fired = 0, last_fired: last, silenced_until: silenced, skipped = 0 } = firings ?? {};
  return element('li', { 'data-key': type },
    element('h4', {}, TARGETS[type].label),
    element('div', {}, ...checkers.map((checker, index) => element('p', {}, `${index ? 'Or when' : 'When'} ${describeChecker(checker)}.`))),
    element('div', {},
      element('div', { class: 'policy-firings' },
        element('span', { class: fired ? null : 'muted' }, fired ? `Fired ${describeTimes(fired)}${last ? `, last at ${formatTime(last)}` : ''}` : 'Never fired'),
        silenced && element('span', { class: 'badge muted' }, `Silent until ${formatTime(silenced)}`)),
      skipped > 0 && element('p', { class: 'warning' }, `Skipped ${describeTimes(skipped)}, since its task could not start.`),
      tasks.length > 0 && element('ul', { 'aria-label': 'Fired tasks' }, ...tasks.map(taskRow))));
}

/**
 * @param {Policy} policy
 * @param {FiredTask[]} tasks Those that it fired, newest first.
 * @param {{isOperator: boolean, isExpanded: boolean, isMarked: boolean}} options
 */
export function createCard(policy, tasks, { isOperator, isExpanded, isMarked }) {
  const { service, applied, reason } = policy;
  const processes = describeProcesses(policy.processes);
  const named = isExpanded ? processes : processes.slice(0, BRIEF_PROCESSES);
  const unnamed = processes.length - named.length;
  const byTarget = policy.policy.map(({ type }) => tasks.filter((task) => task.type === type));
  const isLong = processes.length > BRIEF_PROCESSES || byTarget.some((own) => own.length > BRIEF_TASKS);
  const targets = policy.policy.map((target, index) =>
    targetRow(target, policy.targets.find(({ type }) => type === target.type), byTarget[index].slice(0, isExpanded ? Infinity : BRIEF_TASKS)));
  const verb = isOperator ? 'Edit' : 'View';

  return element('li', { class: 'task-card policy-card', 'data-key': service, 'data-service': service, 'aria-label': service, 'aria-current': isMarked && 'true' },
    element('div', { class: 'task-line' },
      element('div', { class: 'actions' },
        element('h3', {}, describeService(service)),
        element('span', { class: `badge ${applied ? 'good' : 'warning'}` }, applied ? 'Applied' : 'Not applied'),
        element('span', { class: 'muted' }, `Duration ${policy.duration} · silence ${policy.silence}${policy.source === 'file' ? ' · from a --policy file' : ''}`)),
      actionButton('edit', verb, { 'aria-label': `${verb} ${service}` }),
      isOperator && actionButton('delete', 'Delete', { 'aria-label': `Delete ${service}` })),
    reason && element('p', { class: 'warning', 'data-key': 'reason' }, capitalize(reason)),
    named.length > 0 && element('p', { 'data-key': 'processes' }, `Runs on ${named.join(', ')}${unnamed ? ` and ${unnamed} more` : ''}`),
    element('ul', { class: 'policy-targets' }, ...targets),
    isLong && actionButton('expand', isExpanded ? 'Show less' : 'Show all', { class: 'link', 'aria-expanded': String(isExpanded) }));
}
