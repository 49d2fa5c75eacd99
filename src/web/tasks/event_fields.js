// The New Task dialog's choice of events, for the types that have one.

import { element } from '../app/dom.js';
import { checkField, textField } from '../app/fields.js';
import { EVENTS, eventLabel } from './events.js';

/**
 * @param {string} type
 * @param {'radio' | 'checkbox'} control
 */
function createGroup(type, control) {
  const fields = (EVENTS[type] ?? []).map((value) => checkField(eventLabel(value), { type: control, name: `${type}-event`, value, checked: value === 'CPU' }));
  const role = control === 'radio' ? 'radiogroup' : 'group';
  return { type, fields, view: element('div', { class: 'task-types', role, 'aria-label': 'Events' }, ...fields.map(({ label }) => label)) };
}

export function createEventFields() {
  const groups = [createGroup('PPROF', 'radio'), createGroup('ASYNC_PROFILER', 'checkbox')];
  const url = textField('URL', { name: 'url', placeholder: "Only if the program's own pprof endpoint can't be found" });
  const view = element('fieldset', { class: 'task-events' }, element('legend', {}, 'Events'), ...groups.map((group) => group.view), url.label);
  return {
    view,
    /** @param {string} type */
    show(type) {
      view.hidden = !EVENTS[type];
      for (const group of groups) group.view.hidden = group.type !== type;
      url.label.hidden = type !== 'PPROF';
    },
    read: () => ({
      events: groups.flatMap((group) => (group.view.hidden ? [] : group.fields)).filter(({ input }) => input.checked).map(({ input }) => input.value),
      url: url.input.value,
    }),
  };
}
