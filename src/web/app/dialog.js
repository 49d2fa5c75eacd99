// What the dialogs share.

const TYPING_PAUSE_MS = 200;
/** A refusal can lapse by itself: a process starts, a task ends, a policy is deleted, the daemon is back. */
const RECHECK_MS = 3000;

/**
 * Shows a dialog, and removes it when it closes.
 * @param {HTMLDialogElement} dialog
 */
export function showDialog(dialog) {
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog); // in a panel that gets hidden, it would block the page unseen
  dialog.showModal();
}

/**
 * Asks the daemon whether it would accept a form, and asks again for as long as it refuses.
 * @param {() => Promise<string> | null} ask Resolves to the refusal, or to '' for none. Null if there is nothing to ask now.
 * @param {(refusal: string) => void} onAnswer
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
