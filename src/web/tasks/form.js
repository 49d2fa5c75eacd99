// The fields of the New Task dialog.

import { element, setText } from '../app/dom.js';
import { checkField, textField } from '../app/fields.js';
import { formatLocal } from '../app/format.js';
import { TYPE_NAMES } from './describe.js';
import { createEventFields } from './event_fields.js';
import { isSnapshot } from './events.js';
import { createRuleEditor } from './rules.js';
import { createTraceFields } from './trace_fields.js';

const DEFAULT_DELAY_MS = 5 * 60000;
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

/**
 * @typedef {import('../types.js').Task['type']} Type
 * @typedef {import('./faults.js').Fault} Fault
 */

/**
 * @param {Type} type The one that is chosen at first.
 * @param {string[]} processes Names to suggest.
 * @param {number} now The daemon's time.
 * @param {() => void} onChange
 */
export function createFields(type, processes, now, onChange) {
  const name = textField('Name', { name: 'name', placeholder: 'Optional' });
  const process = textField('Process', { name: 'service', list: 'task-processes', autofocus: true });
  const duration = textField('Duration', { name: 'duration', value: TYPES[type].duration });
  const later = checkField('Start later', {});
  const value = formatLocal(now + DEFAULT_DELAY_MS).slice(0, -':00'.length);
  const start = textField('Start time', { name: 'start', type: 'datetime-local', value, max: '9999-12-31T23:59', disabled: true });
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

  const view = element('div', { class: 'task-body', oninput: change },
    element('div', {}, element('div', { class: 'task-types', role: 'radiogroup', 'aria-label': 'Type' }, ...choices), purpose),
    element('div', { class: 'task-scope' }, ...labels, suggestions),
    events.view,
    requests.view,
    rules.view);

  choose(type);
  return {
    view,
    /**
     * @param {Fault} fault
     * @returns {HTMLElement | null | undefined}
     */
    inputOf: ({ field, rule }) => (rule ? rules.viewOf(rule) : view)?.querySelector(`[name="${field}"]`),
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
