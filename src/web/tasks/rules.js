// The rule editor of the New Task dialog.

import { element } from '../app/dom.js';
import { checkField, textField } from '../app/fields.js';

/** @param {() => void} onRemove */
function createRule(onRemove) {
  const legend = element('legend');
  const remove = element('button', { type: 'button', class: 'link', onclick: onRemove }, 'Remove');
  const pattern = textField('URI pattern', { name: 'uri_pattern', class: 'task-regex', placeholder: 'Any, or a regex such as ^/checkout' });
  const when5xx = checkField('Failed calls', { checked: true });
  const when4xx = checkField('HTTP 4xx', {});
  const minDuration = textField('Minimum duration', { name: 'min_duration', placeholder: 'such as 250ms' });
  const keepRequest = checkField('Keep request', { name: 'require_request', checked: true });
  const keepResponse = checkField('Keep response', { checked: true });
  const requestSize = textField('Request size', { name: 'max_request_size', placeholder: '4KiB' });
  const responseSize = textField('Response size', { name: 'max_response_size', placeholder: '4KiB' });
  keepRequest.input.addEventListener('input', () => (requestSize.input.disabled = !keepRequest.input.checked));
  keepResponse.input.addEventListener('input', () => (responseSize.input.disabled = !keepResponse.input.checked));
  const conditions = element('div', { class: 'task-conditions' }, when5xx.label, when4xx.label);
  const sizes = [keepRequest, requestSize, keepResponse, responseSize].map((field) => field.label);

  return {
    view: element('fieldset', { class: 'task-rule' }, legend, pattern.label, conditions, minDuration.label, ...sizes, remove),
    focus: () => pattern.input.focus(),
    /** @param {number} number */
    setNumber(number) {
      legend.textContent = `Rule ${number}`;
      remove.setAttribute('aria-label', `Remove rule ${number}`);
    },
    /** @returns {import('./draft.js').RuleDraft} */
    read: () => ({
      pattern: pattern.input.value,
      when4xx: when4xx.input.checked,
      when5xx: when5xx.input.checked,
      minDuration: minDuration.input.value,
      keepRequest: keepRequest.input.checked,
      requestSize: requestSize.input.value,
      keepResponse: keepResponse.input.checked,
      responseSize: responseSize.input.value,
    }),
  };
}

/**
 * Starts with one rule.
 * @param {() => void} onChange Called when a rule is added or removed; edits bubble up as `input` events.
 */
export function createRuleEditor(onChange) {
  /** @type {ReturnType<typeof createRule>[]} */
  const rules = [];
  const list = element('div', { class: 'task-rules' });
  const hint = element('p', { class: 'muted' });
  const add = element('button', { type: 'button', onclick: () => { addRule().focus(); onChange(); } }, 'Add rule');

  function renumber() {
    rules.forEach((rule, index) => rule.setNumber(index + 1));
    hint.textContent = rules.length
      ? 'The last rule whose pattern matches decides. It samples a call if any of its conditions holds, or if it has none. ' +
        'Failed calls are HTTP 5xx, errors of gRPC, databases and brokers, and calls that got no whole answer.'
      : 'With no rule the task keeps its map, but no samples.';
  }

  function addRule() {
    const rule = createRule(() => {
      rules.splice(rules.indexOf(rule), 1);
      rule.view.remove();
      renumber();
      add.focus();
      onChange();
    });
    rules.push(rule);
    list.append(rule.view);
    renumber();
    return rule;
  }

  addRule();
  return {
    view: element('div', { class: 'task-rules' }, list, element('div', { class: 'task-line' }, hint, add)),
    /** @param {number} number From 1. */
    viewOf: (number) => rules.at(number - 1)?.view,
    read: () => rules.map((rule) => rule.read()),
  };
}
