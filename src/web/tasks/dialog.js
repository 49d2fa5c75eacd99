// The New Task dialog. Whenever Create is disabled, the reason stands beside it.

import { causeOf } from '../app/api.js';
import { createDryRun, showEditor } from '../app/dialog.js';
import { element, setText } from '../app/dom.js';
import { checkField, textField } from '../app/fields.js';
import { formatLocal } from '../app/format.js';
import { TYPE_NAMES } from './describe.js';
import { explainRefusal, findFault, toRequest } from './draft.js';
import { createEventFields } from './event_fields.js';
import { isSnapshot } from './events.js';
import { createRuleEditor } from './rules.js';
import { createTraceFields } from './trace_fields.js';

const DEFAULT_DELAY_MS = 5 * 60000;
const VIEWER_REASON = "A viewer's token can't create tasks. Sign in with the operator token, from operator.token.";
const PROFILE = { process: 'A name or pid', duration: '30s', endless: '' };
/** What each type is for, and how its fields begin. */
const TYPES = {
  NETWORK: { purpose: 'Keeps the calls that match its rules, and a map of its own.', process: 'All, or a name or pid', duration: '10m', endless: 'Until stopped' },
  ON_CPU: { purpose: 'Shows the functions in which a process uses the CPU.', ...PROFILE },
  OFF_CPU: { purpose: 'Shows where a process waits: for locks, disks, the network or timers.', ...PROFILE },
  WALL: { purpose: 'Shows where the time goes, running and waiting together.', ...PROFILE },
  HEAP: { purpose: "Shows which functions grow a process's memory; in Go and Java, which hold it.", ...PROFILE },
  PPROF: { purpose: 'Asks a Go program that serves net/http/pprof.', ...PROFILE },
  ASYNC_PROFILER: { purpose: 'Attaches to a JVM, and takes a profile for each event.', ...PROFILE },
  TRACE: { purpose: "Keeps a service's slow requests, each with its calls and the stacks of the thread that served it.", ...PROFILE, duration: '5m' },
};

/** @typedef {import('../types.js').Task['type']} Type */

/**
 * @param {Type} type The one that is chosen at first.
 * @param {string[]} processes Names to suggest.
 * @param {() => void} onChange
 */
function createFields(type, processes, onChange) {
  const name = textField('Name', { placeholder: 'Optional' });
  const process = textField('Process', { list: 'task-processes', autofocus: true });
  const duration = textField('Duration', { value: TYPES[type].duration });
  const later = checkField('Start later', {});
  const value = formatLocal(Date.now() + DEFAULT_DELAY_MS).slice(0, -':00'.length);
  const start = textField('Start time', { type: 'datetime-local', value, max: '9999-12-31T23:59', disabled: true });
  later.input.addEventListener('input', () => (start.input.disabled = !later.input.checked));
  const suggestions = element('datalist', { id: 'task-processes' }, ...processes.map((each) => element('option', { value: each })));
  const rules = createRuleEditor(onChange);
  const events = createEventFields();
  const requests = createTraceFields();
  const labels = [process, name, duration, later, start].map((field) => field.label);
  const purpose = element('p', { class: 'muted' });
  const choices = /** @type {Type[]} */ (Object.keys(TYPES)).map((each) =>
    checkField(TYPE_NAMES[each], { type: 'radio', name: 'type', checked: each === type, oninput: () => choose(each) }).label);

  /** @param {Type} chosen */
  function choose(chosen) {
    if (duration.input.value === TYPES[type].duration) duration.input.value = TYPES[chosen].duration;
    type = chosen;
    process.input.placeholder = TYPES[type].process;
    duration.input.placeholder = TYPES[type].endless;
    rules.view.hidden = type !== 'NETWORK';
    requests.view.hidden = type !== 'TRACE';
    events.show(type);
    setText(purpose, TYPES[type].purpose);
  }

  function change() {
    duration.input.disabled = isSnapshot(type, events.read().events);
    onChange();
  }

  choose(type);
  return {
    view: element('div', { class: 'task-body', oninput: change },
      element('div', {}, element('div', { class: 'task-types', role: 'radiogroup', 'aria-label': 'Type' }, ...choices), purpose),
      element('div', { class: 'task-scope' }, ...labels, suggestions),
      events.view,
      requests.view,
      rules.view),
    /** @returns {import('./draft.js').Draft} */
    read: () => ({
      type,
      name: name.input.value,
      process: process.input.value,
      start: later.input.checked ? start.input.value : null,
      duration: duration.input.value,
      rules: type === 'NETWORK' ? rules.read() : [],
      requests: requests.read(),
      ...events.read(),
    }),
  };
}

/**
 * Shows the dialog, which removes itself when it closes.
 * @param {object} options
 * @param {import('../app/session.js').Session} options.session
 * @param {string[]} options.processes Names to suggest.
 * @param {Type} options.type
 * @param {(task: import('../types.js').Task) => void} options.onCreated
 */
export function openNewTask({ session, processes, type, onCreated }) {
  const mayCreate = () => session.role === 'operator';
  let creating = false;
  const dryRun = createDryRun(() => (dialog.open && !creating ? send({ dry_run: true }).then(({ refusal }) => refusal) : null), setReason);
  const fields = createFields(type, processes, dryRun.afterTyping);
  const reason = element('p', { id: 'task-reason', role: 'status' });
  const create = element('button', { type: 'submit', class: 'primary', 'aria-describedby': reason.id }, 'Create');
  const cancel = element('button', { type: 'button', onclick: () => editor.leave() }, 'Cancel');
  const form = element('form', { novalidate: true, onsubmit: submit },
    element('h2', { id: 'task-title' }, 'New Task'), fields.view, element('div', { class: 'task-line' }, reason, create, cancel));
  /** @type {HTMLDialogElement} */
  const dialog = element('dialog', { class: 'task-dialog', 'aria-labelledby': 'task-title' }, form);

  /** @param {string} text Why Create is disabled; empty enables it. */
  function setReason(text) {
    setText(reason, text);
    reason.className = creating ? 'muted' : 'bad';
    create.disabled = text !== '';
  }

  /**
   * Resolves to the task, or to why it was refused.
   * @param {import('../app/api.js').Query} query
   * @returns {Promise<{task?: import('../types.js').Task, refusal: string}>}
   */
  async function send(query) {
    const draft = fields.read();
    const fault = mayCreate() ? findFault(draft) : VIEWER_REASON;
    if (fault) return { refusal: fault };
    return session.api.post('/tasks', toRequest(draft), query).then((task) => ({ task, refusal: '' }), (error) => ({ refusal: explainRefusal(causeOf(error)) }));
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    dryRun.dropAnswer();
    creating = true;
    setReason('Creating the task…');
    const { task, refusal } = await send({});
    creating = false;
    if (!task) {
      setReason(refusal);
      dryRun.afterRefusal();
    } else {
      editor.close();
      onCreated(task);
    }
  }

  setReason(mayCreate() ? '' : VIEWER_REASON);
  const untouched = JSON.stringify(fields.read());
  const editor = showEditor(dialog, { isUnsaved: () => JSON.stringify(fields.read()) !== untouched, onResume: dryRun.check });
  dryRun.check();
}
