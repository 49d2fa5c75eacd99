// The policy editor's dialog. Whenever Save is disabled, the reason stands beside it.

import { causeOf } from '../app/api.js';
import { confirmLoss } from '../app/confirm.js';
import { createDryRun, showEditor } from '../app/dialog.js';
import { element, setText } from '../app/dom.js';
import { explainRefusal, findClash, findFault, findStanding, isSame, listFilters, newDraft, toDefinition, toDraft } from './draft.js';
import { listErased } from './erase.js';
import { createForm } from './form.js';
import { capitalize, describeAbsence } from './words.js';

/** @typedef {import('./types.js').Policy} Policy */

const VIEWER_REASON = "A viewer's token can't save policies. Sign in with the operator token, from operator.token.";

/** @param {string} service */
export function policyPath(service) {
  return `/policies/${encodeURIComponent(service)}`;
}

/**
 * Shows the dialog, which removes itself when it closes.
 * @param {object} options
 * @param {import('../app/session.js').Session} options.session
 * @param {Policy | null} options.opened Null for a new policy.
 * @param {Policy[]} options.policies All that the daemon has.
 * @param {string[]} options.services Names to suggest.
 * @param {() => void} options.onSaved
 * @returns {(policies: Policy[]) => void} Takes a fresher list. The fields are never touched.
 */
export function openEditor({ session, opened, policies, services, onSaved }) {
  const { api } = session;
  const maySave = () => session.role === 'operator';
  const draft = opened ? toDraft(opened) : newDraft();
  const untouched = structuredClone(draft);
  let known = policies;
  let refusal = '';
  let saving = false;
  /** @type {Policy | null} What the last dry run said that the draft would be. */
  let tried = null;

  const dryRun = createDryRun(ask, (answer) => {
    refusal = answer;
    render();
    dryRun.afterRefusal(); // even if there was none: the service may start or die meanwhile
  });
  const absence = element('p', { class: 'warning', role: 'status' });
  const fields = createForm(draft, services, absence, onEdit);
  const badge = element('span', { role: 'status' });
  const note = element('p', { class: 'policy-note warning', role: 'status' });
  const reason = element('p', { id: 'policy-reason', role: 'status' });
  const save = element('button', { type: 'submit', class: 'primary', 'aria-describedby': reason.id }, 'Save');
  const cancel = element('button', { type: 'button', onclick: () => editor.leave() });
  const title = element('h2', { id: 'policy-title' }, opened ? `${maySave() ? 'Edit' : 'View'} Policy` : 'New Policy');
  const form = element('form', { novalidate: true, onsubmit: submit },
    element('header', {}, title, badge), note, fields, element('div', { class: 'task-line' }, reason, save, cancel));
  /** @type {HTMLDialogElement} */
  const dialog = element('dialog', { class: 'task-dialog policy-dialog', 'aria-labelledby': title.id }, form);

  const stored = () => known.find(({ service }) => service === draft.service);
  const standing = () => findStanding(draft, opened, stored());
  /** Why Save is disabled, as far as the page can tell without asking the daemon. */
  const obstacle = () => (maySave() ? findFault(draft) || (standing().isSaved ? 'No changes to save.' : '') : VIEWER_REASON);

  function render() {
    const { isSaved, label, tone, note: remark } = standing();
    const why = saving ? 'Saving…' : obstacle() || refusal;
    setText(badge, label);
    badge.className = `badge ${tone}`;
    setText(note, isSaved ? capitalize(remark) : remark);
    const status = stored() ?? tried;
    setText(absence, !isSaved && status?.service === draft.service ? describeAbsence(status) : '');
    setText(reason, why);
    reason.className = saving || isSaved || isSame(draft, untouched) ? 'muted' : 'bad';
    setText(cancel, isSaved ? 'Close' : 'Cancel');
    save.disabled = why !== '';
  }

  function onEdit() {
    if (obstacle()) refusal = '';
    render();
    dryRun.afterTyping();
  }

  function ask() {
    if (!dialog.open || saving || obstacle()) return null;
    return api.put(policyPath(draft.service), toDefinition(draft), { dry_run: true }).then((answer) => {
      tried = answer;
      return '';
    }, (error) => explainRefusal(causeOf(error)));
  }

  /** Resolves to whether the draft was saved. It reads the list afresh, since the page's own may be paused. */
  async function store() {
    known = (await api.get('/policies')).policies;
    const other = stored();
    const clash = findClash(opened, other);
    if (other && clash) {
      const filters = listFilters(toDraft(other).targets, draft.targets);
      if (!(await confirmLoss({ title: `Replace the policy for ${other.service}?`, text: clash, details: listErased(filters), action: 'Replace' }))) return false;
    }
    await api.put(policyPath(draft.service), toDefinition(draft));
    return true;
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    dryRun.dropAnswer();
    fields.inert = saving = true;
    render();
    const isStored = await store().catch((error) => {
      refusal = explainRefusal(causeOf(error));
      dryRun.afterRefusal();
    });
    fields.inert = saving = false;
    if (isStored) {
      editor.close();
      onSaved();
    } else {
      render();
      (focused === save && save.disabled ? cancel : focused).focus();
    }
  }

  render();
  const editor = showEditor(dialog, { isUnsaved: () => !isSame(draft, untouched) && !standing().isSaved, onResume: onEdit });
  return (fresh) => {
    known = fresh;
    render();
  };
}
