// One row of the always-on profile's controls: a version and a window.

import { element, setText } from '../app/dom.js';
import { formatTime } from '../app/format.js';
import { inputTime } from '../app/range.js';
import { createMenu } from './menu.js';
import { latestSpan, toText, toTime } from './sources.js';
import { formatVersion } from './words.js';

/**
 * @typedef {import('../types.js').ProfiledService} ProfiledService
 * @typedef {import('./sources.js').Span} Span
 */

/**
 * @param {string} name
 * @param {{onApply: () => void, onLatest: (span: Span) => void}} actions
 */
export function createSpanForm(name, { onApply, onLatest }) {
  /** @type {{service: ProfiledService, span: Span}} */
  let shown;
  let filledFor = '';
  const version = createMenu('Version', chooseLatest);
  const [from, to] = [0, 1].map(() => element('input', { type: 'datetime-local', step: 1, required: true }));
  const problem = element('span', { class: 'bad', 'aria-live': 'polite' });
  const view = element('form', { class: 'actions', 'aria-label': name, onsubmit: submit },
    element('strong', {}, name), version.view,
    element('label', { class: 'menu' }, element('span', { class: 'muted' }, 'From'), from),
    element('label', { class: 'menu' }, element('span', { class: 'muted' }, 'To'), to),
    element('button', {}, 'Apply'),
    element('button', { type: 'button', onclick: () => chooseLatest(shown.span.version) }, 'Latest'),
    problem);

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    onApply();
  }

  /** @param {string} chosen A version. */
  function chooseLatest(chosen) {
    filledFor = '';
    onLatest(latestSpan(shown.service, chosen));
  }

  /**
   * A field holds whole seconds, so one that was not edited gives the exact time that it was filled with.
   * @param {HTMLInputElement} input
   * @param {string} filled
   */
  function timeOf(input, filled) {
    const typed = new Date(input.value).getTime();
    return typed === new Date(inputTime(filled)).getTime() ? toTime(filled) : typed;
  }

  return {
    view,
    /** @returns {Span | null} What is typed; null, with the reason in the row, if that is no window. */
    read() {
      const [start, end] = [timeOf(from, shown.span.start), timeOf(to, shown.span.end)];
      setText(problem, start < end ? '' : 'The window must end after it begins.');
      return start < end ? { version: shown.span.version, start: toText(start), end: toText(end) } : null;
    },
    /**
     * @param {ProfiledService} service
     * @param {Span} span
     */
    show(service, span) {
      shown = { service, span };
      const versions = service.versions.map((each) => [each.version, `${formatVersion(each.version)} · ${formatTime(each.first)}`]);
      version.show([['', 'All'], ...versions.reverse()], span.version);
      if (filledFor === `${span.start} ${span.end}`) return;
      filledFor = `${span.start} ${span.end}`;
      [from.value, to.value] = [span.start, span.end].map(inputTime);
      setText(problem, '');
    },
  };
}
