// Asks before a step that loses something. The safe answer has the focus.

import { element } from './dom.js';

/**
 * @param {object} question
 * @param {string} question.title
 * @param {string} [question.text]
 * @param {import('./dom.js').Child[]} [question.details] What is lost.
 * @param {string} question.action The label of the button that agrees.
 * @returns {Promise<boolean>}
 */
export function confirmLoss({ title, text = '', details = [], action }) {
  /** @type {HTMLDialogElement} */
  const dialog = element('dialog', { class: 'confirm', role: 'alertdialog', 'aria-labelledby': 'confirm-title', 'aria-describedby': 'confirm-loss' },
    element('h2', { id: 'confirm-title' }, title),
    element('div', { id: 'confirm-loss' }, text && element('p', {}, text), ...details),
    element('div', { class: 'actions' },
      element('button', { type: 'button', class: 'danger', onclick: () => dialog.close('yes') }, action),
      element('button', { type: 'button', autofocus: true, onclick: () => dialog.close() }, 'Cancel')));
  // Left to the browser, one Esc may also close the dialog beneath.
  dialog.addEventListener('keydown', (event) => {
    if (event.key !== 'Escape') return;
    event.preventDefault();
    dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'yes');
  }));
}
