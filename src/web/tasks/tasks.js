// The task list, and the header of the task that is open.

import { causeOf } from '../app/api.js';
import { element, fill, setText } from '../app/dom.js';
import { createSetback } from '../app/setback.js';
import { createCard, createHeader } from './card.js';
import { isActive } from './describe.js';
import { openNewTask } from './dialog.js';

/** @typedef {import('../types.js').Task} Task */

/** @param {Task} task */
function rankOf({ state }) {
  return ['scheduled', 'running'].indexOf(state);
}

/**
 * Views that have not changed stay in place, and with them the focus and any selected text.
 * @param {HTMLElement} parent
 * @param {HTMLElement} fallback Takes the focus from a view that is gone, or has no button left.
 * @returns {(wanted: {id: string, facts: unknown, create: () => HTMLElement}[]) => void}
 */
function createViews(parent, fallback) {
  /** @type {Map<string, {json: string, view: HTMLElement}>} */
  let shown = new Map();

  return (wanted) => {
    const before = shown;
    const focused = [...before].find(([, { view }]) => view.contains(document.activeElement))?.[0];
    // A stopped task sinks in the list, which should follow it for the keyboard, but not move under a pointer.
    const preventScroll = !parent.querySelector(':focus-visible');
    shown = new Map(wanted.map(({ id, facts, create }) => {
      const json = JSON.stringify(facts);
      const old = before.get(id);
      return [id, old?.json === json ? old : { json, view: create() }];
    }));
    for (const [id, old] of before) {
      if (shown.get(id) !== old) old.view.remove();
    }
    [...shown.values()].forEach(({ view }, index) => {
      if (parent.children[index] !== view) parent.insertBefore(view, parent.children[index] ?? null);
    });
    if (focused && !parent.contains(document.activeElement)) (shown.get(focused)?.view.querySelector('button') ?? fallback).focus({ preventScroll });
  };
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
  /** @type {Task[]} Running, then scheduled, then ended; the newest of each first. */
  let tasks = [];
  /** @type {Map<string, ReturnType<typeof createSetback>>} Why a task's Stop failed, by its id. */
  const setbacks = new Map();
  let openedId = '';
  let latestRequest = 0;
  const list = element('ul', { class: 'task-list', 'aria-label': 'Tasks' });
  const loadFailure = element('p', { class: 'bad', role: 'alert' });
  const newTask = element('button', { type: 'button', class: 'primary', onclick: openDialog }, 'New Task');
  const empty = element('div', { class: 'empty', hidden: true },
    element('strong', {}, 'No tasks yet'),
    element('p', {}, 'A task keeps the calls that match its rules, with their headers and bodies, and a map of its own. Or it profiles a process.'),
    isOperator && element('p', {}, 'Choose New Task to start one.'));
  const [showCards, showHeader] = [list, header].map((parent) => createViews(parent, newTask));

  function openDialog() {
    openNewTask({ session, processes: processes(), type: 'NETWORK', onCreated: refresh });
  }

  /** @param {string} id */
  async function stop(id) {
    try {
      await api.post(`/tasks/${encodeURIComponent(id)}/stop`);
      await refresh();
    } catch (error) {
      const setback = createSetback();
      setback.set(error);
      setbacks.set(id, setback);
      render();
      if (id !== openedId) list.children[tasks.findIndex((task) => task.id === id)]?.scrollIntoView({ block: 'nearest' });
    }
  }

  /** @param {string} id */
  function stoppingOf(id) {
    const cause = setbacks.get(id)?.cause();
    return { onStop: isOperator ? () => stop(id) : null, failure: cause ? `The task was not stopped: ${cause}.` : '' };
  }

  /** @param {string} id */
  function showOpened(id) {
    openedId = id;
    const task = tasks.find((each) => each.id === id);
    const stopping = stoppingOf(id);
    showHeader(id ? [{ id, facts: [task, stopping], create: () => createHeader(id, task, stopping, onLeave) }] : []);
  }

  function render() {
    showCards(tasks.map((task) => {
      const stopping = stoppingOf(task.id);
      return { id: task.id, facts: [task, stopping], create: () => createCard(task, stopping, () => onOpen(task)) };
    }));
    showOpened(openedId);
  }

  /** @param {boolean} answered */
  function followSetbacks(answered) {
    for (const [id, setback] of setbacks) {
      setback.follow(answered);
      if (!setback.cause() || !tasks.some((task) => task.id === id && isActive(task))) setbacks.delete(id);
    }
  }

  async function refresh() {
    const request = ++latestRequest;
    try {
      /** @type {{tasks: Task[]}} */
      const answer = await api.get('/tasks');
      if (request !== latestRequest) return;
      tasks = answer.tasks.sort((a, b) => rankOf(b) - rankOf(a));
      followSetbacks(true);
      render();
      empty.hidden = tasks.length > 0;
      setText(loadFailure, '');
    } catch (error) {
      if (request !== latestRequest) return;
      followSetbacks(false);
      setText(loadFailure, `The tasks can't be read: ${causeOf(error)}`);
    }
  }

  fill(container, element('div', { class: 'task-panel' },
    element('div', { class: 'task-line' }, element('h2', {}, 'Tasks'), newTask),
    !isOperator && element('p', { class: 'muted' }, 'To create or stop a task, sign in with the operator token.'),
    loadFailure, empty, list));
  return { refresh, showOpened };
}
