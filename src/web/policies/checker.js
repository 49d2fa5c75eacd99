// One checker of the editor. A field writes to the draft only when it is edited, so what a field can't hold, such as
// a line break in a regex, survives a change to another.

import { element, setText } from '../app/dom.js';
import { choiceField, labelled, textField } from '../app/fields.js';
import { mayErase } from './erase.js';
import { findCheckerFault, listFilters, newChecker, splitUris, toChecker } from './draft.js';
import { MEASUREMENTS, capitalize, describeChecker, describeSurprise } from './words.js';

const FILTERS = { none: { label: 'All URIs' }, list: { label: 'A list of URIs' }, regex: { label: 'URIs matching a regex' } };

/**
 * @param {import('./types.js').CheckerDraft} checker Edited in place.
 * @param {import('./types.js').TargetDraft} target
 * @param {{onChange: () => void, onRemove: () => void}} actions
 */
export function createCheckerEditor(checker, target, { onChange, onRemove }) {
  const filters = () => listFilters([{ ...target, checkers: [checker] }]);
  const measurement = choiceField('Measurement', MEASUREMENTS, chooseMeasurement);
  const filter = choiceField('Requests', FILTERS, chooseFilter);
  const fields = {
    threshold: boundField('Threshold', 'threshold', { inputmode: 'numeric' }),
    count: boundField('Count (seconds)', 'count', { inputmode: 'numeric' }),
    period: boundField('Period (seconds)', 'period', { inputmode: 'numeric' }),
    regex: boundField('URI regex', 'regex', { class: 'task-regex', placeholder: 'such as ^/pay' }),
    uris: labelled('URI list, one on each line', element('textarea', { class: 'task-regex', rows: 2, spellcheck: 'false', placeholder: 'such as /pay or /orders/{id}' })),
  };
  fields.uris.input.value = checker.uris.join('\n');
  fields.uris.input.addEventListener('input', () => (checker.uris = splitUris(fields.uris.input.value)));
  const sentence = element('p');
  const surprise = element('p', { class: 'warning' });
  const remove = element('button', { type: 'button', class: 'link', onclick: askToRemove }, 'Remove');
  const filterRow = element('div', { class: 'policy-filter' }, filter.label, fields.uris.label, fields.regex.label);
  const view = element('div', { class: 'policy-checker', role: 'group' },
    element('div', { class: 'policy-figures' }, measurement.label, fields.threshold.label, fields.count.label, fields.period.label),
    filterRow,
    element('div', { class: 'task-line' }, element('div', {}, sentence, surprise), remove));

  /**
   * @param {string} name
   * @param {'threshold' | 'count' | 'period' | 'regex'} key
   * @param {import('../app/dom.js').Attributes} attributes
   */
  function boundField(name, key, attributes) {
    return textField(name, { ...attributes, value: checker[key], oninput: (event) => (checker[key] = event.target.value) });
  }

  /** @param {string} kind */
  function resetFilter(kind) {
    Object.assign(checker, { filter: kind, uris: [], regex: '' });
    fields.uris.input.value = fields.regex.input.value = '';
  }

  /** @param {string} kind */
  async function chooseFilter(kind) {
    if (await mayErase('Change which requests count?', filters())) resetFilter(kind);
    onChange();
  }

  /** @param {string} type */
  async function chooseMeasurement(type) {
    const { label, hasUris } = MEASUREMENTS[type];
    if (hasUris || (await mayErase(`Change the measurement to ${label}?`, filters()))) {
      if (!hasUris) resetFilter('none');
      // A threshold that the user typed is theirs; a suggested one would be in the wrong unit.
      if (checker.threshold === newChecker(checker.type).threshold) fields.threshold.input.value = checker.threshold = newChecker(type).threshold;
      checker.type = type;
    }
    onChange();
  }

  async function askToRemove() {
    if (await mayErase('Remove this checker?', filters())) onRemove();
  }

  /** Brings all but the typed text up to date with the draft. */
  function update() {
    const { label, scale, hasUris } = MEASUREMENTS[checker.type];
    const fault = findCheckerFault(checker);
    view.setAttribute('aria-label', label);
    remove.setAttribute('aria-label', `Remove checker ${label}`);
    measurement.show(checker.type, target.checkers);
    filter.show(checker.filter);
    setText(fields.threshold.label.children[0], `Threshold (${scale})`);
    filterRow.hidden = !hasUris && checker.filter === 'none';
    fields.uris.label.hidden = checker.filter !== 'list';
    fields.regex.label.hidden = checker.filter !== 'regex';
    for (const [key, { input }] of Object.entries(fields)) input.setAttribute('aria-invalid', String(fault?.field === key));
    setText(sentence, fault ? capitalize(fault.text) : `Fires when ${describeChecker(toChecker(checker))}.`);
    sentence.className = fault ? 'bad' : '';
    setText(surprise, describeSurprise(target.type, toChecker(checker)));
  }

  return { view, update, focus: () => measurement.input.focus() };
}
