// The New Task dialog. Whenever Create is disabled, the reason stands beside it.

import { causeOf } from '../app/api.js';
import { element, setText } from '../app/dom.js';
import { formatLocal } from '../app/format.js';
import { explainRefusal, findFault, toRequest } from './draft.js';
import { checkField, textField } from './fields.js';
import { createRuleEditor } from './rules.js';

const TYPING_PAUSE_MS = 200;
/** A refusal can lapse by itself: a process starts, another task ends, the daemon is back. */
const RECHECK_MS = 3000;
const DEFAULT_DELAY_MS = 5 * 60000;
const VIEWER_REASON = "A viewer's token can't create tasks. Sign in with the operator token, from operator.token.";

/**
 * @param {string[]} processes Names to suggest.
 * @param {() => void} onChange
 */
function createFields(processes, onChange) {
  const name = textField('Name', { placeholder: 'Optional' });
  const process = textField('Process', { placeholder: 'All, or a name or pid', list: 'task-processes', autofocus: true });
  const duration = textField('Duration', { value: '10m', placeholder: 'Until stopped' });
  const later = checkField('Start later', {});
  const value = formatLocal(Date.now() + DEFAULT_DELAY_MS).slice(0, -':00'.length);
  const start = textField('Start time', { type: 'datetime-local', value, max: '9999-12-31T23:59', disabled: true });
  later.input.addEventListener('input', () => (start.input.disabled = !later.input.checked));
  const suggestions = element('datalist', { id: 'task-processes' }, ...processes.map((each) => element('option', { value: each })));
  const rules = createRuleEditor(onChange);
  const labels = [process, name, duration, later, start].map((field) => field.label);

  return {
    view: element('div', { class: 'task-body', oninput: onChange }, element('div', { class: 'task-scope' }, ...labels, suggestions), rules.view),
    /** @returns {import('./draft.js').Draft} */
    read: () => ({
      name: name.input.value,
      process: process.input.value,
      start: later.input.checked ? start.input.value : null,
      duration: duration.input.value,
      rules: rules.read(),
    }),
  };
}

/**
 * Shows the dialog, which removes itself when it closes.
 * @param {{api: import('../app/api.js').Api, mayCreate: boolean, processes: string[], onCreated: () => void}} options
 */
export function openNewTask({ api, mayCreate, processes, onCreated }) {
  let timer = 0;
  let edition = 0; // of the form, so that an answer about an older one is dropped
  let creating = false;
  const fields = createFields(processes, () => checkIn(TYPING_PAUSE_MS));
  const reason = element('p', { id: 'task-reason', role: 'status' });
  const create = element('button', { type: 'submit', class: 'primary', 'aria-describedby': reason.id }, 'Create');
  const cancel = element('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  const form = element('form', { novalidate: true, onsubmit: submit },
    element('h2', { id: 'task-title' }, 'New Task'), fields.view, element('div', { class: 'task-line' }, reason, create, cancel));
  /** @type {HTMLDialogElement} */
  const dialog = element('dialog', { class: 'task-dialog', 'aria-labelledby': 'task-title', onclose: () => dialog.remove() }, form);

  /** @param {string} text Why Create is disabled; empty enables it. */
  function setReason(text) {
    setText(reason, text);
    reason.className = creating ? 'muted' : 'bad';
    create.disabled = text !== '';
  }

  /** @param {number} delayMs */
  function checkIn(delayMs) {
    edition++;
    clearTimeout(timer);
    timer = setTimeout(check, delayMs);
  }

  /**
   * Resolves to why the task was refused, or to an empty string.
   * @param {import('../app/api.js').Query} query
   */
  async function send(query) {
    const draft = fields.read();
    const fault = mayCreate ? findFault(draft) : VIEWER_REASON;
    return fault || api.post('/tasks', toRequest(draft), query).then(() => '', (error) => explainRefusal(causeOf(error)));
  }

  async function check() {
    if (!dialog.open || creating) return;
    const checked = edition;
    const refusal = await send({ dry_run: true });
    if (checked !== edition) return;
    setReason(refusal);
    if (refusal) checkIn(RECHECK_MS);
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    edition++;
    creating = true;
    setReason('Creating the task…');
    const refusal = await send({});
    creating = false;
    if (refusal) {
      setReason(refusal);
      checkIn(RECHECK_MS);
    } else {
      dialog.close();
      onCreated();
    }
  }

  setReason(mayCreate ? '' : VIEWER_REASON);
  document.body.append(dialog); // in a panel that gets hidden, it would block the page unseen
  dialog.showModal();
  check();
}
