// The task list.

import { causeOf } from '../app/api.js';
import { banner } from '../app/banners.js';
import { element, fill, setText } from '../app/dom.js';
import { formatCount, formatCounted, formatDuration, formatTime } from '../app/format.js';
import { patch } from '../app/patch.js';
import { isActive, isProfiling, stateBadge, targetOf, triggerLine, typeOf } from './describe.js';
import { openNewTask } from './dialog.js';
import { describeSampling } from './draft.js';

/** @typedef {import('../types.js').Task} Task */

/** @param {Task} task */
function describeScope(task) {
  const who = targetOf(task);
  const start = formatTime(task.start);
  if (task.end) return `${who} · ${start} to ${formatTime(task.end)}`;
  const ending = isProfiling(task) ? 'it is read' : 'stopped';
  return `${who} · from ${start} until ${task.duration_ms ? formatTime(Date.parse(task.start) + task.duration_ms) : ending}`;
}

/**
 * What it keeps, a line each.
 * @param {Task} task
 */
function describeWork(task) {
  if (task.type === 'TRACE') {
    return [`Up to ${formatCounted(task.max_traces ?? 0, 'trace')} of ${task.endpoint ?? 'requests'} that take ${formatDuration(task.min_duration_ms)} or more, with stacks`];
  }
  if (isProfiling(task)) {
    const { profile } = task;
    const size = profile ? `, stacks: ${formatCount(profile.stacks)} kept, ${formatCount(profile.lost)} lost, ${formatCount(profile.cut)} cut` : '';
    return [`${typeOf(task)} profile${size}`];
  }
  const rules = task.samplings.map((sampling) => describeSampling(sampling, task.samplings.length === 1));
  return (rules.length ? rules : ['No rules: it keeps only a map']).map((rule) => element('code', {}, rule));
}

/**
 * @param {Task} task
 * @param {{onOpen: () => void, onStop: (() => void) | null}} actions
 */
function createCard(task, { onOpen, onStop }) {
  const title = element('h3', { id: `task-${task.id}` }, task.name || `Task ${task.id}`);
  return element('li', { class: 'task-card' },
    element('div', { class: 'task-line' },
      title,
      stateBadge(task),
      isActive(task) && onStop && element('button', { type: 'button', 'aria-describedby': title.id, onclick: onStop }, 'Stop'),
      task.state !== 'scheduled' && task.state !== 'failed' &&
        element('button', { type: 'button', 'aria-describedby': title.id, onclick: onOpen }, 'Open')),
    element('p', { class: 'muted' }, describeScope(task)),
    ...describeWork(task).map((line) => element('p', {}, line)),
    task.trigger && triggerLine(task.trigger),
    task.error && element('p', { class: 'bad' }, `Cause: ${task.error}`));
}

/**
 * @param {HTMLElement} container
 * @param {HTMLElement} header Above the map, for the task whose map shows.
 * @param {object} options
 * @param {import('../app/session.js').Session} options.session
 * @param {() => string[]} options.processes The services on the map, for the dialog to suggest.
 * @param {(task: Task) => void} options.onOpen
 * @param {() => void} options.onLeave
 * @returns {{refresh: () => Promise<void>, showOpened: (id: string) => void}} `refresh` never rejects: a failure shows above the list.
 */
export function createTasks(container, header, { session, processes, onOpen, onLeave }) {
  const { api, role } = session;
  const isOperator = role === 'operator';
  /** @type {Map<string, {json: string, card: HTMLElement}>} */
  let shown = new Map();
  let latestRequest = 0;
  const list = element('ul', { class: 'task-list', 'aria-label': 'Tasks' });
  const loadFailure = element('p', { class: 'bad', role: 'alert' });
  const stopFailure = element('p', { class: 'bad', role: 'alert' });
  const newTask = element('button', { type: 'button', class: 'primary', onclick: openDialog }, 'New Task');
  const empty = element('div', { class: 'empty', hidden: true },
    element('strong', {}, 'No tasks yet'),
    element('p', {}, 'A task keeps the calls that match its rules, with their headers and bodies, and a map of its own. Or it profiles a process.'),
    isOperator && element('p', {}, 'Choose New Task to start one.'));

  function openDialog() {
    openNewTask({ session, processes: processes(), type: 'NETWORK', onCreated: refresh });
  }

  /** @param {Task} task */
  async function stop(task) {
    const stopped = api.post(`/tasks/${encodeURIComponent(task.id)}/stop`);
    setText(stopFailure, await stopped.then(() => '', (error) => `The task was not stopped: ${causeOf(error)}`));
    await refresh();
  }

  /**
   * Cards that have not changed stay in place, and with them the focus and any selected text.
   * @param {Task[]} tasks
   */
  function show(tasks) {
    const before = shown;
    const focused = [...before].find(([, { card }]) => card.contains(document.activeElement))?.[0];
    shown = new Map(tasks.map((task) => {
      const json = JSON.stringify(task);
      const old = before.get(task.id);
      if (old?.json === json) return [task.id, old];
      return [task.id, { json, card: createCard(task, { onOpen: () => onOpen(task), onStop: isOperator ? () => stop(task) : null }) }];
    }));
    for (const [id, old] of before) {
      if (shown.get(id) !== old) old.card.remove();
    }
    [...shown.values()].forEach(({ card }, index) => {
      if (list.children[index] !== card) list.insertBefore(card, list.children[index] ?? null);
    });
    if (focused && !list.contains(document.activeElement)) (shown.get(focused)?.card.querySelector('button') ?? newTask).focus();
    empty.hidden = tasks.length > 0;
  }

  async function refresh() {
    const request = ++latestRequest;
    try {
      const { tasks } = await api.get('/tasks');
      if (request !== latestRequest) return;
      show(tasks);
      setText(loadFailure, '');
    } catch (error) {
      setText(loadFailure, `The tasks can't be read: ${causeOf(error)}`);
    }
  }

  fill(container, element('div', { class: 'task-panel' },
    element('div', { class: 'task-line' }, element('h2', {}, 'Tasks'), newTask),
    !isOperator && element('p', { class: 'muted' }, 'To create or stop a task, sign in with the operator token.'),
    loadFailure, stopFailure, empty, list));
  /** @param {string} id */
  function showOpened(id) {
    const leave = element('button', { type: 'button', onclick: onLeave }, 'Leave this task');
    patch(header, id ? [banner('task', 'status', `Showing only what task ${id} saw.`, leave)] : []);
  }

  return { refresh, showOpened };
}
