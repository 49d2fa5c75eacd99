// Labelled inputs. Each gives its `input` and the `label` that holds it.

import { element } from './dom.js';

/**
 * @template {HTMLElement} Input
 * @param {string} name
 * @param {Input} input
 */
export function labelled(name, input) {
  return { input, label: element('label', { class: 'task-field' }, element('span', {}, name), input) };
}

/**
 * @param {string} name
 * @param {import('./dom.js').Attributes} attributes
 */
export function textField(name, attributes) {
  return labelled(name, element('input', { type: 'text', autocomplete: 'off', spellcheck: 'false', ...attributes }));
}

/**
 * @param {string} name
 * @param {import('./dom.js').Attributes} attributes
 */
export function checkField(name, attributes) {
  const input = element('input', { type: 'checkbox', ...attributes });
  return { input, label: element('label', { class: 'task-check' }, input, name) };
}

/**
 * @param {string} name
 * @param {Record<string, {label: string}>} choices
 * @param {(value: string) => unknown} onChoose
 */
export function choiceField(name, choices, onChoose) {
  const options = Object.entries(choices).map(([value, { label }]) => element('option', { value }, label));
  /** @type {HTMLSelectElement} */
  const select = element('select', { onchange: () => onChoose(select.value) }, ...options);
  return {
    ...labelled(name, select),
    /**
     * @param {string} chosen
     * @param {{type: string}[]} [siblings] What they have chosen can't be chosen again.
     */
    show(chosen, siblings = []) {
      select.value = chosen;
      for (const option of options) option.disabled = option.value !== chosen && siblings.some(({ type }) => type === option.value);
    },
  };
}
