// The policy list.

import { causeOf } from '../app/api.js';
import { confirmLoss } from '../app/confirm.js';
import { element, fill, setText } from '../app/dom.js';
import { patch } from '../app/patch.js';
import { createSetback } from '../app/setback.js';
import { createCard } from './card.js';
import { openEditor, policyPath } from './dialog.js';
import { listFilters, toDraft } from './draft.js';
import { listErased } from './erase.js';
import { FILE_WARNING } from './words.js';

/** @typedef {import('./types.js').Policy} Policy */

/** @type {ReturnType<typeof openEditor> | null} The editor outlives the list that opened it, if the user signs in again. */
let tellEditor = null;

/**
 * @param {HTMLElement} container
 * @param {object} options
 * @param {import('../app/session.js').Session} options.session
 * @param {() => string[]} options.processes The names on the map, for the editor to suggest.
 * @param {(task: import('../types.js').Task) => void} options.onOpenTask
 * @returns {{refresh: () => Promise<void>, show: (service: string) => void}} `refresh` never rejects: a failure shows above
 *   the list. `show` marks a service's card, and scrolls to it once it is there.
 */
export function createPolicies(container, { session, processes, onOpenTask }) {
  const { api, role } = session;
  const isOperator = role === 'operator';
  /** @type {Policy[]} */
  let policies = [];
  /** @type {import('./types.js').FiredTask[]} */
  let firedTasks = [];
  /** @type {Set<string>} */
  const expanded = new Set();
  let latestRequest = 0;
  let shownRequest = 0; // not the latest: a slow daemon's answers would all be dropped
  let deleting = false;
  let lastDeleted = '';
  const setback = createSetback();
  let marked = '';
  let mustScroll = false;
  const list = element('ul', { class: 'task-list', 'aria-label': 'Policies', onclick: act });
  const loadFailure = element('p', { class: 'bad', role: 'alert' });
  const newPolicy = element('button', { type: 'button', class: 'primary', onclick: () => edit(null) }, 'New Policy');
  const empty = element('div', { class: 'empty', hidden: true },
    element('strong', {}, 'No policies yet'),
    element('p', {}, 'A policy watches a service, and starts a profile or samples its calls when it gets busy, slow or fails.'),
    isOperator && element('p', {}, 'Choose New Policy to write one.'));

  /** @param {Policy | null} opened */
  function edit(opened) {
    tellEditor = openEditor({ session, opened, policies, services: processes(), onSaved: refresh });
  }

  /** @param {string} service */
  async function remove(service) {
    const policy = await api.get(policyPath(service)); // the card may be older than a filter
    const text = `It stops watching at once. The tasks that it fired stay. ${policy.source === 'file' ? FILE_WARNING : ''}`;
    const filters = listFilters(toDraft(policy).targets);
    if (await confirmLoss({ title: `Delete the policy for ${service}?`, text, details: listErased(filters), action: 'Delete' })) await api.delete(policyPath(service));
  }

  /** @param {Event} event */
  async function act({ target }) {
    const button = target instanceof Element ? target.closest('button') : null;
    const policy = policies.find(({ service }) => service === button?.closest('.policy-card')?.getAttribute('data-key'));
    if (!button || !policy) return;
    const { action, part = '' } = button.dataset;
    const task = firedTasks.find(({ id }) => id === button.dataset.task);
    if (task) onOpenTask(task);
    else if (action === 'edit') edit(policy);
    else if (action === 'expand') {
      if (!expanded.delete(part)) expanded.add(part);
      render();
    } else if (action === 'delete' && !deleting) {
      deleting = true;
      await remove(policy.service).then(() => setback.set(), setback.set);
      lastDeleted = policy.service;
      deleting = false;
      render();
      await refresh();
    }
  }

  function render() {
    const hadFocus = list.contains(document.activeElement);
    patch(list, policies.map((policy) => {
      const tasks = firedTasks.filter(({ trigger }) => trigger.service === policy.service);
      const undeleted = policy.service === lastDeleted ? setback.cause() : '';
      return createCard(policy, tasks, { isOperator, expanded, undeleted, isMarked: policy.service === marked });
    }));
    const markedCard = mustScroll && list.querySelector('[aria-current]');
    if (markedCard) {
      markedCard.scrollIntoView({ block: 'nearest' });
      mustScroll = false;
    }
    if (hadFocus && !list.contains(document.activeElement)) newPolicy.focus();
    tellEditor?.(policies);
  }

  async function refresh() {
    const request = ++latestRequest;
    try {
      const { policies: fresh } = await api.get('/policies');
      /** @type {{tasks: typeof firedTasks}} */
      const { tasks } = fresh.length ? await api.get('/tasks') : { tasks: [] };
      if (request < shownRequest) return;
      shownRequest = request;
      policies = fresh;
      firedTasks = tasks.filter((task) => task.trigger);
      setback.follow(true);
      if (!policies.some(({ service }) => service === lastDeleted)) setback.set();
      render();
      empty.hidden = policies.length > 0;
      setText(loadFailure, '');
    } catch (error) {
      if (request < shownRequest) return;
      setback.follow(false);
      setText(loadFailure, `The policies can't be read: ${causeOf(error)}`);
    }
  }

  fill(container, element('div', { class: 'task-panel policy-page' },
    element('div', { class: 'task-line' }, element('h2', {}, 'Policies'), newPolicy),
    !isOperator && element('p', { class: 'muted' }, 'To save or delete a policy, sign in with the operator token.'),
    loadFailure, empty, list));
  return {
    refresh,
    show(service) {
      marked = service;
      mustScroll = true;
      render();
    },
  };
}
