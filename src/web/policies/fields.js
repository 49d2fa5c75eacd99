// The editor's own kinds of field.

import { element } from '../app/dom.js';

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

/**
 * The kinds that no sibling has taken.
 * @param {Record<string, unknown>} kinds
 * @param {{type: string}[]} siblings
 */
export function findUnused(kinds, siblings) {
  return Object.keys(kinds).filter((kind) => siblings.every(({ type }) => type !== kind));
}
