// The editor's fields: the service, the times, and the targets with their checkers.

import { element, setText } from '../app/dom.js';
import { choiceField, textField } from '../app/fields.js';
import { createCheckerEditor } from './checker.js';
import { mayErase } from './erase.js';
import { listFilters, newChecker, newTarget } from './draft.js';
import { MEASUREMENTS, TARGETS } from './words.js';

/** @typedef {{view: HTMLElement, update: () => void, focus: () => void}} Editor */

/**
 * The kinds that no sibling has taken.
 * @param {Record<string, unknown>} kinds
 * @param {{type: string}[]} siblings
 */
function findUnused(kinds, siblings) {
  return Object.keys(kinds).filter((kind) => siblings.every(({ type }) => type !== kind));
}

/**
 * An editor for each item, and a button that adds one of a kind that is still free.
 * @template {{type: string}} Item
 * @param {Item[]} items Edited in place.
 * @param {object} options
 * @param {string} options.addLabel
 * @param {Record<string, unknown>} options.kinds
 * @param {(type: string) => Item} options.createItem
 * @param {(item: Item, onRemove: () => void) => Editor} options.createEditor
 * @param {() => void} options.onChange
 */
function createList(items, { addLabel, kinds, createItem, createEditor, onChange }) {
  /** @type {Set<Editor>} */
  const editors = new Set();
  const view = element('div', { class: 'task-rules' });
  const add = element('button', { type: 'button', onclick: addItem }, addLabel);

  /** @param {Item} item */
  function show(item) {
    const editor = createEditor(item, () => {
      items.splice(items.indexOf(item), 1);
      editors.delete(editor);
      editor.view.remove();
      onChange();
      add.focus();
    });
    editors.add(editor);
    view.append(editor.view);
    return editor;
  }

  function addItem() {
    const item = createItem(findUnused(kinds, items)[0]);
    items.push(item);
    const editor = show(item);
    onChange();
    editor.focus();
    editor.view.scrollIntoView({ block: 'nearest' });
  }

  items.forEach(show);
  return {
    view,
    add,
    update() {
      add.hidden = !findUnused(kinds, items).length;
      for (const editor of editors) editor.update();
    },
  };
}

/**
 * @param {import('./types.js').TargetDraft} target
 * @param {import('./types.js').Draft} draft
 * @param {{onChange: () => void, onRemove: () => void}} actions
 * @returns {Editor}
 */
function createTargetEditor(target, draft, { onChange, onRemove }) {
  const kind = choiceField('Target', TARGETS, (type) => {
    target.type = type;
    onChange();
  });
  const checkers = createList(target.checkers, {
    addLabel: 'Add checker',
    kinds: MEASUREMENTS,
    createItem: newChecker,
    createEditor: (checker, onRemoveChecker) => createCheckerEditor(checker, target, { onChange, onRemove: onRemoveChecker }),
    onChange,
  });
  const askToRemove = async () => (await mayErase('Remove this target?', listFilters([target]))) && onRemove();
  const remove = element('button', { type: 'button', onclick: askToRemove }, 'Remove target');
  const purpose = element('p', { class: 'muted' });
  const view = element('section', { class: 'policy-target' }, element('header', {}, kind.label, purpose, checkers.add, remove), checkers.view);
  return {
    view,
    focus: () => kind.input.focus(),
    update() {
      view.setAttribute('aria-label', TARGETS[target.type].label);
      kind.show(target.type, draft.targets);
      setText(purpose, TARGETS[target.type].purpose);
      checkers.update();
    },
  };
}

/**
 * @param {import('./types.js').Draft} draft Edited in place.
 * @param {string[]} services Names to suggest.
 * @param {HTMLElement} remark About the service.
 * @param {() => void} onEdit
 */
export function createForm(draft, services, remark, onEdit) {
  /**
   * @param {string} name
   * @param {'service' | 'duration' | 'silence'} key
   * @param {import('../app/dom.js').Attributes} attributes
   */
  const boundField = (name, key, attributes) =>
    textField(name, { ...attributes, value: draft[key], oninput: (event) => (draft[key] = event.target.value.trim()) }).label;
  const suggestions = element('datalist', { id: 'policy-services' },
    element('option', { value: '*' }, 'Every process on the map'), ...services.map((value) => element('option', { value })));
  const targets = createList(draft.targets, {
    addLabel: 'Add target',
    kinds: TARGETS,
    createItem: newTarget,
    createEditor: (target, onRemove) => createTargetEditor(target, draft, { onChange, onRemove }),
    onChange,
  });
  const timing = element('p', { class: 'muted' });

  function update() {
    targets.update();
    setText(timing, `A fired task runs for ${draft.duration || '…'}. The same target may fire again ${draft.silence || '…'} after that task starts.`);
  }

  function onChange() {
    update();
    onEdit();
  }

  update();
  // A select reports its input before its change, when an update would undo the choice.
  return element('div', { class: 'task-body', oninput: (event) => event.target instanceof HTMLSelectElement || onChange() },
    element('div', { class: 'policy-scope' },
      boundField('Service', 'service', { placeholder: 'A name on the map, or * for all', list: suggestions.id, autofocus: true }),
      boundField('Duration', 'duration', { placeholder: 'such as 10m' }),
      boundField('Silence', 'silence', { placeholder: 'such as 20m' }),
      remark, timing, suggestions),
    targets.view,
    element('div', { class: 'task-line' }, element('p', { class: 'muted' }, 'A target starts its task when any one of its checkers fires.'), targets.add));
}
