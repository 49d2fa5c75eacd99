// The New Task dialog. Whenever Create is disabled, the reason stands beside it, and the field at fault is marked.

import { ApiError, causeOf } from '../app/api.js';
import { daemonNow } from '../app/clock.js';
import { createDryRun, showEditor } from '../app/dialog.js';
import { element, setText } from '../app/dom.js';
import { toRequest } from './draft.js';
import { explainRefusal, findDoubts, findFault } from './faults.js';
import { createFields } from './form.js';
import { createStarter } from './starter.js';

/**
 * @typedef {import('./faults.js').Fault} Fault
 * @typedef {{fault: Fault | null, isAbsent?: boolean}} Verdict A fault disables Create; an absent service does not.
 */

const VIEWER_FAULT = { text: "A viewer's token can't create tasks. Sign in with the operator token, from operator.token." };
const UNSURE = 'The task may have been created all the same. Unless you change it, Create will not make a second one.';

/** @param {unknown} error */
function toVerdict(error) {
  return { fault: explainRefusal(causeOf(error)) };
}

/**
 * Shows the dialog, which removes itself when it closes.
 * @param {object} options
 * @param {import('../app/session.js').Session} options.session
 * @param {string[]} options.processes Names to suggest.
 * @param {import('../types.js').Task['type']} options.type
 * @param {(task: import('../types.js').Task) => void} options.onCreated
 */
export function openNewTask({ session, processes, type, onCreated }) {
  const starter = createStarter(session.api);
  let creating = false;
  /** What is known of a Create that was neither accepted nor refused. */
  let unsure = '';
  const dryRun = createDryRun(() => (dialog.open && !creating ? check() : null), show);
  const fields = createFields(type, processes, daemonNow(), dryRun.afterTyping);
  const warnings = element('p', { id: 'task-warnings', class: 'warning', role: 'status' });
  const reason = element('p', { id: 'task-reason', role: 'status' });
  const create = element('button', { type: 'submit', class: 'primary', 'aria-describedby': reason.id }, 'Create');
  const cancel = element('button', { type: 'button', onclick: () => editor.leave() }, 'Cancel');
  const form = element('form', { novalidate: true, onsubmit: submit },
    element('h2', { id: 'task-title' }, 'New Task'), fields.view,
    element('div', { class: 'task-line' }, element('div', { class: 'task-remarks' }, reason, warnings), create, cancel));
  /** @type {HTMLDialogElement} */
  const dialog = element('dialog', { class: 'task-dialog', 'aria-labelledby': 'task-title' }, form);

  /** What the page can tell without asking the daemon. */
  const ownFault = () => (session.role === 'operator' ? findFault(fields.read(), daemonNow()) : VIEWER_FAULT);

  /** @param {Verdict} verdict */
  function show({ fault, isAbsent = false }) {
    const doubts = findDoubts(fields.read(), isAbsent);
    setText(reason, fault?.text ?? '');
    setText(warnings, [unsure, ...doubts.map(({ text }) => text)].filter(Boolean).join('\n'));
    reason.className = creating ? 'muted' : 'bad';
    create.disabled = fault !== null;
    const faulty = fault && fields.inputOf(fault);
    const doubtful = doubts.map(fields.inputOf);
    for (const input of fields.view.querySelectorAll('input')) {
      const remark = input === faulty ? reason : doubtful.includes(input) && warnings;
      input.ariaInvalid = remark === reason ? 'true' : null;
      input.classList.toggle('task-doubt', remark === warnings);
      if (remark) input.setAttribute('aria-describedby', remark.id);
      else input.removeAttribute('aria-describedby');
    }
  }

  /**
   * Never empty, so the daemon is asked for as long as the dialog shows: a start can pass, and a service can end.
   * @returns {Promise<Verdict>}
   */
  async function check() {
    const fault = ownFault();
    return fault ? { fault } : starter.check(toRequest(fields.read())).then(({ warning }) => ({ fault: null, isAbsent: Boolean(warning) }), toVerdict);
  }

  /**
   * Resolves to why there is no task, or to null.
   * @returns {Promise<Verdict | null>}
   */
  async function start() {
    const fault = ownFault();
    if (fault) return { fault };
    try {
      const task = await starter.start(toRequest(fields.read()));
      editor.close();
      onCreated(task);
      return null;
    } catch (error) {
      if (error instanceof ApiError && error.status >= 400 && error.status < 500) return toVerdict(error);
      unsure = `The last try failed: ${causeOf(error)}. ${UNSURE}`;
      return { fault: null };
    }
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    dryRun.dropAnswer();
    fields.view.inert = creating = true;
    show({ fault: { text: 'Creating the task…' } });
    const verdict = await start();
    fields.view.inert = creating = false;
    if (!verdict) return;
    show(verdict);
    (verdict.fault ? (fields.inputOf(verdict.fault) ?? cancel) : create).focus();
    dryRun.afterRefusal();
  }

  show({ fault: ownFault() });
  const untouched = JSON.stringify(fields.read());
  const editor = showEditor(dialog, { isUnsaved: () => JSON.stringify(fields.read()) !== untouched, onResume: dryRun.afterTyping });
  dryRun.check();
}
