// Labelled inputs. Each gives its `input` and the `label` that holds it.

import { element } from '../app/dom.js';

/**
 * @param {string} name
 * @param {import('../app/dom.js').Attributes} attributes
 */
export function textField(name, attributes) {
  const input = element('input', { type: 'text', autocomplete: 'off', spellcheck: 'false', ...attributes });
  return { input, label: element('label', { class: 'task-field' }, element('span', {}, name), input) };
}

/**
 * @param {string} name
 * @param {import('../app/dom.js').Attributes} attributes
 */
export function checkField(name, attributes) {
  const input = element('input', { type: 'checkbox', ...attributes });
  return { input, label: element('label', { class: 'task-check' }, input, name) };
}
