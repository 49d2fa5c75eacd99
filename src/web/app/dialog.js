// What the dialogs share.

import { confirmLoss } from './confirm.js';

const TYPING_PAUSE_MS = 200;
/** A refusal can lapse by itself: a process starts, a task ends, a policy is deleted, the daemon is back. */
const RECHECK_MS = 3000;

/** @type {Map<HTMLDialogElement, () => void>} The editors that hold a draft, each with its `onResume`. */
const editors = new Map();
let isSuspended = false;

/**
 * Shows a form's dialog. Nothing that was typed in it is lost unasked: not by Esc, a reload or signing in again.
 * @param {HTMLDialogElement} dialog
 * @param {object} draft
 * @param {() => boolean} draft.isUnsaved
 * @param {() => void} draft.onResume It shows again after signing in, perhaps with another role.
 * @returns {{close: () => void, leave: () => Promise<void>}} `leave` asks first, if anything would be lost.
 */
export function showEditor(dialog, { isUnsaved, onResume }) {
  const warn = (/** @type {Event} */ event) => isUnsaved() && event.preventDefault();

  function close() {
    removeEventListener('beforeunload', warn);
    document.removeEventListener('keydown', onKey);
    editors.delete(dialog);
    dialog.close();
    dialog.remove();
  }

  async function leave() {
    if (!isUnsaved() || (await confirmLoss({ title: 'Discard your changes?', text: 'They have not been saved.', action: 'Discard' }))) close();
  }

  /**
   * On the document, since the focus leaves the dialog when its button is disabled.
   * @param {KeyboardEvent} event
   */
  function onKey(event) {
    if (event.key !== 'Escape' || event.isComposing || event.defaultPrevented || !dialog.open || document.querySelector('.confirm[open]')) return;
    event.preventDefault();
    leave();
  }

  // A browser lets a page refuse the `cancel` event only once in a row. So Esc is taken before it gets that far, and
  // the closing by a phone's Back is undone.
  document.addEventListener('keydown', onKey);
  dialog.addEventListener('cancel', (event) => {
    if (!event.cancelable) return;
    event.preventDefault();
    leave();
  });
  dialog.addEventListener('close', () => {
    if (dialog.open || isSuspended || !editors.has(dialog)) return;
    dialog.showModal();
    leave();
  });
  addEventListener('beforeunload', warn);
  editors.set(dialog, onResume);
  document.body.append(dialog); // in a panel that gets hidden, it would block the page unseen
  dialog.showModal();
  return { close, leave };
}

/**
 * Puts the dialogs aside for the sign-in form, which they would block.
 * @returns {boolean} Whether a draft waits.
 */
export function suspendEditors() {
  isSuspended = true;
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  return editors.size > 0;
}

export function resumeEditors() {
  isSuspended = false;
  for (const [dialog, onResume] of editors) {
    if (!dialog.open) dialog.showModal();
    onResume();
  }
}

/**
 * Asks the daemon whether it would accept a form, and asks again for as long as it refuses.
 * @template Answer
 * @param {() => Promise<Answer> | null} ask Resolves to the refusal, or to '' for none. Null if there is nothing to ask now.
 * @param {(refusal: Answer) => void} onAnswer
 */
export function createDryRun(ask, onAnswer) {
  let timer = 0;
  let edition = 0; // of the form, so that an answer about an older one is dropped

  /** @param {number} delayMs */
  function checkIn(delayMs) {
    edition++;
    clearTimeout(timer);
    timer = setTimeout(check, delayMs);
  }

  async function check() {
    const checked = edition;
    const refusal = await ask();
    if (refusal === null || checked !== edition) return;
    onAnswer(refusal);
    if (refusal) checkIn(RECHECK_MS);
  }

  return { check, afterTyping: () => checkIn(TYPING_PAUSE_MS), afterRefusal: () => checkIn(RECHECK_MS), dropAnswer: () => edition++ };
}
