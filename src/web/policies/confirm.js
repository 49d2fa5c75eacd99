// Asks before a step that loses something. The safe answer has the focus.

import { showDialog } from '../app/dialog.js';
import { element } from '../app/dom.js';

/**
 * @param {object} question
 * @param {string} question.title
 * @param {string} [question.text]
 * @param {string[]} [question.filters] The URI filters that the step erases.
 * @param {string} question.action The label of the button that agrees.
 * @returns {Promise<boolean>}
 */
export function confirmLoss({ title, text = '', filters = [], action }) {
  return new Promise((resolve) => {
    /** @type {HTMLDialogElement} */
    const dialog = element('dialog', {
      class: 'policy-confirm',
      role: 'alertdialog',
      'aria-labelledby': 'policy-confirm-title',
      'aria-describedby': 'policy-confirm-loss',
      onclose: () => resolve(dialog.returnValue === 'yes'),
    },
    element('h2', { id: 'policy-confirm-title' }, title),
    element('div', { id: 'policy-confirm-loss' },
      text && element('p', {}, text),
      filters.length > 0 && element('p', { class: 'warning' }, `This erases ${filters.length === 1 ? 'a URI filter' : `${filters.length} URI filters`}:`),
      filters.length > 0 && element('ul', {}, ...filters.map((filter) => element('li', {}, filter)))),
    element('div', { class: 'actions' },
      element('button', { type: 'button', class: 'policy-danger', onclick: () => dialog.close('yes') }, action),
      element('button', { type: 'button', autofocus: true, onclick: () => dialog.close() }, 'Cancel')));
    showDialog(dialog);
  });
}

/**
 * Resolves to true at once if there is no filter to lose.
 * @param {string} title
 * @param {string[]} filters
 */
export async function mayErase(title, filters) {
  return !filters.length || confirmLoss({ title, filters, action: filters.length === 1 ? 'Erase the filter' : 'Erase the filters' });
}
