// One policy of the list. Cards are patched in place, so their buttons name actions and the list listens.

import { element } from '../app/dom.js';
import { formatTime } from '../app/format.js';
import { actionButton } from '../panels/parts.js';
import { hasResult, stateOf } from '../tasks/describe.js';
import { TARGETS, capitalize, describeChecker, describeFilterSlip, describeProcesses, describeService, describeTimes, describeTrigger } from './words.js';

/**
 * @typedef {import('./types.js').Policy} Policy
 * @typedef {import('./types.js').FiredTask} FiredTask
 */

/** How many process names, and how many of a target's tasks, a card shows until it is expanded. */
const BRIEF_PROCESSES = 6;
const BRIEF_TASKS = 3;

/**
 * The first few items unless `part` is expanded, and the button that switches.
 * @template Item
 * @param {Item[]} items
 * @param {number} few
 * @param {string} part Names this list among those of all cards.
 * @param {Set<string>} expanded
 */
function abridge(items, few, part, expanded) {
  const isExpanded = expanded.has(part);
  const label = isExpanded ? 'Show fewer' : `Show ${items.length - few} more`;
  return {
    shown: isExpanded ? items : items.slice(0, few),
    toggle: items.length > few && actionButton('expand', label, { class: 'link', 'data-part': part, 'aria-expanded': String(isExpanded) }),
  };
}

/** @param {FiredTask} task */
function taskRow(task) {
  const name = `Task at ${formatTime(task.start)}`;
  const facts = [task.trigger.service === '*' && task.service, describeTrigger(task.trigger)];
  return element('li', { 'data-key': task.id },
    hasResult(task) ? actionButton('open', name, { class: 'link', 'data-task': task.id }) : name,
    element('span', { class: 'muted' }, ` · ${facts.filter(Boolean).join(' · ')} · `),
    element('span', { class: task.error ? 'bad' : task.state === 'running' ? 'good' : 'muted' }, task.error ? `${task.state}: ${task.error}` : stateOf(task)));
}

/**
 * @param {import('./types.js').Checker} checker
 * @param {number} index
 */
function checkerRow(checker, index) {
  const slip = describeFilterSlip(checker);
  return element('p', {}, `${index ? 'Or when' : 'When'} ${describeChecker(checker)}.`, slip && element('span', { class: 'warning' }, ` ${slip}`));
}

/**
 * @param {Policy} policy
 * @param {Policy['policy'][number]} target
 * @param {FiredTask[]} tasks
 * @param {Set<string>} expanded
 */
function targetRow(policy, { type, checkers }, tasks, expanded) {
  const { fired = 0, last_fired: last, silenced_until: silenced, skipped = 0, skip_reason: why } =
    policy.targets.find((each) => each.type === type) ?? {};
  // Any older ones were fired by a policy for this service that was deleted.
  const own = tasks.filter((task) => task.type === type).slice(0, fired);
  const { shown, toggle } = abridge(own, BRIEF_TASKS, `${type} ${policy.service}`, expanded);
  return element('li', { 'data-key': type },
    element('h4', {}, TARGETS[type].label),
    element('div', {}, ...checkers.map(checkerRow)),
    element('div', {},
      element('div', { class: 'policy-firings' },
        element('span', { class: fired ? null : 'muted' }, fired ? `Fired ${describeTimes(fired)}${last ? `, last at ${formatTime(last)}` : ''}` : 'Not fired yet'),
        silenced && element('span', { class: 'badge muted' }, `Silent until ${formatTime(silenced)}`)),
      skipped > 0 && element('p', { class: why ? 'warning' : 'muted' }, `Skipped ${describeTimes(skipped)}: ${why ?? 'its task could not start'}`),
      shown.length > 0 && element('ul', { 'aria-label': 'Fired tasks' }, ...shown.map(taskRow)),
      toggle));
}

/**
 * @param {Policy} policy
 * @param {FiredTask[]} tasks Those that a policy for its service fired, newest first.
 * @param {{isOperator: boolean, isMarked: boolean, expanded: Set<string>, undeleted: string}} options `undeleted` is why Delete failed.
 */
export function createCard(policy, tasks, { isOperator, isMarked, expanded, undeleted }) {
  const { service, applied, reason } = policy;
  const { shown, toggle } = abridge(describeProcesses(policy.processes), BRIEF_PROCESSES, `processes ${service}`, expanded);
  const verb = isOperator ? 'Edit' : 'View';

  return element('li', { class: 'task-card policy-card', 'data-key': service, 'aria-label': service, 'aria-current': isMarked && 'true' },
    element('div', { class: 'task-line' },
      element('div', { class: 'actions' },
        element('h3', {}, describeService(service)),
        element('span', { class: `badge ${applied ? 'good' : 'warning'}` }, applied ? 'Applied' : 'Not applied'),
        element('span', { class: 'muted' }, `Duration ${policy.duration} · silence ${policy.silence}${policy.source === 'file' ? ' · from a --policy file' : ''}`)),
      actionButton('edit', verb, { 'aria-label': `${verb} ${service}` }),
      isOperator && actionButton('delete', 'Delete', { 'aria-label': `Delete ${service}` })),
    undeleted && element('p', { class: 'bad', role: 'alert', 'data-key': 'undeleted' }, `The policy was not deleted: ${undeleted}`),
    reason && element('p', { class: 'warning', 'data-key': 'reason' }, capitalize(reason)),
    shown.length > 0 && element('p', { 'data-key': 'processes' }, `Runs on ${shown.join(', ')} `, toggle),
    applied && !shown.length && element('p', {}, 'Runs on no process here, but the requests to it are measured.'),
    element('ul', { class: 'policy-targets' }, ...policy.policy.map((target) => targetRow(policy, target, tasks, expanded))));
}
