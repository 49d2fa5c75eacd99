// The controls that say which profile is compared with which.

import { element, setText } from '../app/dom.js';
import { formatTime } from '../app/format.js';
import { inputTime } from '../app/range.js';
import { titleOf } from '../tasks/describe.js';
import { eventLabel } from '../tasks/events.js';
import { createMenu } from './menu.js';
import { BASE_SPAN, NO_BASE, asBase, baseSpanOf, latestSpan, spanBefore } from './sources.js';
import { formatVersion } from './words.js';

/**
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').ProfiledService} ProfiledService
 * @typedef {import('./sources.js').Span} Span
 */

/**
 * @param {string} name
 * @param {(span: Span) => void} onChoose
 */
function createSpanForm(name, onChoose) {
  /** @type {{service: ProfiledService, span: Span}} */
  let shown;
  let filledFor = '';
  const version = createMenu('Version', (chosen) => onChoose(latestSpan(shown.service, chosen)));
  const [from, to] = [0, 1].map(() => element('input', { type: 'datetime-local', step: 1, required: true }));
  const problem = element('span', { class: 'bad', 'aria-live': 'polite' });
  const view = element('form', { class: 'actions', 'aria-label': name, onsubmit: submit },
    element('strong', {}, name), version.view,
    element('label', { class: 'menu' }, element('span', { class: 'muted' }, 'From'), from),
    element('label', { class: 'menu' }, element('span', { class: 'muted' }, 'To'), to),
    element('button', {}, 'Apply'),
    element('button', { type: 'button', onclick: () => onChoose(latestSpan(shown.service, shown.span.version)) }, 'Latest'),
    problem);

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const [start, end] = [from, to].map((input) => new Date(input.value));
    setText(problem, start < end ? '' : 'The window must end after it begins.');
    if (start < end) onChoose({ version: shown.span.version, start: start.toISOString(), end: end.toISOString() });
  }

  return {
    view,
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

/** @param {(change: Partial<Place>) => void} go */
export function createChoosers(go) {
  /** @type {{place: Place, service: ProfiledService, event: string}} */
  let shown;
  const compare = createMenu('Compare with', (choice) => go({ ...NO_BASE, ...comparing(choice) }));
  const event = createMenu('Event', (chosen) => go({ event: chosen, zoom: '', ...(shown.place.profile && NO_BASE) }));
  const spanForm = createSpanForm('Profile', go);
  const baseForm = createSpanForm('Baseline', (span) => go(asBase(span)));

  /**
   * @param {string} choice A task's id, BASE_SPAN, or "=" and a version.
   * @returns {Partial<Place>}
   */
  function comparing(choice) {
    const { place, service } = shown;
    // The other task may have its events in another order.
    if (place.profile || !choice) return { base: choice, ...(choice && { event: shown.event }) };
    if (choice === BASE_SPAN) return asBase(spanBefore(place));
    const version = choice.slice(1);
    // All versions would include the baseline itself.
    const newest = service.versions.filter((each) => each.version !== version).at(-1);
    return { ...(!place.version && newest && latestSpan(service, newest.version)), ...asBase(latestSpan(service, version)) };
  }

  /**
   * @param {Place} place
   * @param {import('../types.js').Task[]} tasks
   * @param {ProfiledService[]} services
   */
  function show(place, tasks, services) {
    const service = services.find((each) => each.service === place.service) ?? { service: place.service, versions: [] };
    const isService = !place.profile && service.versions.length > 0;
    const task = tasks.find(({ id }) => id === place.profile);
    const events = task ? (task.events ?? []) : [...new Set(['CPU', ...service.versions.flatMap((each) => each.events ?? [])])];
    shown = { place, service, event: place.event || (events[0] ?? '') };
    event.show(events.map((each) => [each, eventLabel(each)]), shown.event);
    event.view.hidden = events.length < 2;
    spanForm.view.hidden = !isService;
    baseForm.view.hidden = !isService || !place.base;
    if (isService) {
      const others = service.versions.filter(({ version }) => service.versions.length > 1 && version !== place.version).reverse();
      const options = others.map(({ version }) => [`=${version}`, `Version ${formatVersion(version)}`]);
      const chosen = options.find(([value]) => value === `=${place.base_version}`)?.[0] ?? BASE_SPAN;
      compare.show([['', 'Nothing'], [BASE_SPAN, 'Another window'], ...options], place.base && chosen);
      spanForm.show(service, place);
      baseForm.show(service, baseSpanOf(place));
    }
    if (task) {
      const others = tasks.filter((other) => other !== task && (other.events?.includes(shown.event) ?? other.type === task.type) && other.profile);
      const options = others.map((other) => [other.id, `${titleOf(other)}, ${formatTime(other.start)} (task ${other.id})`]);
      compare.show([['', others.length ? 'Nothing' : 'No other task of this type'], ...options], place.base);
    }
    compare.view.hidden = !isService && !task?.profile;
  }

  return { menus: [event.view, compare.view], forms: [spanForm.view, baseForm.view], show };
}
