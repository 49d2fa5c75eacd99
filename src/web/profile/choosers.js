// The controls that say which profile is compared with which.

import { element } from '../app/dom.js';
import { formatTime } from '../app/format.js';
import { eventLabel } from '../tasks/events.js';
import { createSurvey, findSpans, mayShare } from './baseline.js';
import { createMenu } from './menu.js';
import { BASE_SPAN, NO_BASE, asBase, baseSpanOf, latestSpan, spanOf } from './sources.js';
import { createSpanForm } from './span_form.js';
import { formatVersion, nameTask } from './words.js';

/**
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').ProfiledService} ProfiledService
 * @typedef {import('../types.js').Task} Task
 * @typedef {import('./sources.js').Span} Span
 */

/**
 * @param {import('../app/api.js').Api} api
 * @param {(change: Partial<Place>) => void} go
 * @param {(step: Promise<void>) => void} watch Takes a step that may fail.
 */
export function createChoosers(api, go, watch) {
  /** @type {{place: Place, tasks: Task[], service: ProfiledService, event: string}} */
  let shown;
  const compare = createMenu('Compare with', chooseBase);
  const event = createMenu('Event', (chosen) => go({ event: chosen, zoom: '', ...(shown.place.profile && NO_BASE) }));
  const swap = element('button', { type: 'button', title: 'Swap the profile and its baseline', onclick: swapSides }, 'Swap');
  const spanForm = createSpanForm('Profile', {
    onApply: apply,
    onLatest: (span) => (shown.place.base ? compareApart(span, baseForm.read() ?? baseSpanOf(shown.place)) : go(span)),
  });
  const baseForm = createSpanForm('Baseline', { onApply: apply, onLatest: (base) => compareApart(spanForm.read() ?? spanOf(shown.place), base) });

  /**
   * @param {Span} span
   * @param {Span} base
   */
  function compareSpans(span, base) {
    go({ ...span, ...asBase(base) });
  }

  /**
   * @param {Span} span
   * @param {string} version The baseline's.
   */
  async function compareWithEarlier(span, version) {
    const { place, service } = shown;
    const spans = await findSpans(createSurvey(api, service.service, shown.event), span, version);
    // The reader may have moved on meanwhile.
    if (JSON.stringify(shown.place) === JSON.stringify(place)) compareSpans(...spans);
  }

  /**
   * For windows that the page chose. Those that were typed stay as they are.
   * @param {Span} span
   * @param {Span} base
   */
  function compareApart(span, base) {
    if (mayShare(span, base)) watch(compareWithEarlier(span, base.version));
    else compareSpans(span, base);
  }

  /** Either row's button applies both. */
  function apply() {
    const span = spanForm.read();
    const base = shown.place.base ? baseForm.read() : undefined;
    if (span && base !== null) go({ ...span, ...(base && asBase(base)) });
  }

  /**
   * @param {string} profile
   * @param {string} base
   */
  function compareTasks(profile, base) {
    // The other task may have its events in another order, and has pids of its own.
    go({ profile, base, event: shown.event, ...(profile !== shown.place.profile && { pid: '' }) });
  }

  /** @param {string} version */
  function compareVersions(version) {
    const { place, service } = shown;
    const names = service.versions.map((each) => each.version);
    // All versions would include the other side.
    const own = place.version ? spanOf(place) : latestSpan(service, names.findLast((name) => name !== version) ?? '');
    const other = latestSpan(service, version);
    if (names.indexOf(version) < names.indexOf(own.version)) compareSpans(own, other);
    else go({ ...other, ...asBase(own), pid: '' });
  }

  /**
   * Of the two, the older becomes the baseline.
   * @param {string} choice A task's id, BASE_SPAN, or "=" and a version.
   */
  function chooseBase(choice) {
    const { place, tasks } = shown;
    const startOf = (/** @type {string} */ wanted) => Date.parse(tasks.find(({ id }) => id === wanted)?.start ?? '');
    if (!choice) go(NO_BASE);
    else if (place.profile && startOf(choice) > startOf(place.profile)) compareTasks(choice, place.profile);
    else if (place.profile) compareTasks(place.profile, choice);
    else if (choice === BASE_SPAN) watch(compareWithEarlier(spanForm.read() ?? spanOf(place), ''));
    else compareVersions(choice.slice(1));
  }

  function swapSides() {
    const { place } = shown;
    if (place.profile) return compareTasks(place.base, place.profile);
    const [span, base] = [spanForm.read(), baseForm.read()];
    if (span && base) go({ ...base, ...asBase(span), pid: '' });
  }

  /**
   * @param {Place} place
   * @param {Task[]} tasks
   * @param {ProfiledService[]} services
   */
  function show(place, tasks, services) {
    const service = services.find((each) => each.service === place.service) ?? { service: place.service, versions: [] };
    const isService = !place.profile && service.versions.length > 0;
    const task = tasks.find(({ id }) => id === place.profile);
    const events = task ? (task.events ?? []) : [...new Set(['CPU', ...service.versions.flatMap((each) => each.events ?? [])])];
    shown = { place, tasks, service, event: place.event || (events[0] ?? '') };
    event.show(events.map((each) => [each, eventLabel(each)]), shown.event);
    event.view.hidden = events.length < 2;
    spanForm.view.hidden = !isService;
    baseForm.view.hidden = !isService || !place.base;
    if (isService) {
      const others = service.versions.filter(({ version }) => service.versions.length > 1 && version !== place.version).reverse();
      const options = others.map(({ version }) => [`=${version}`, `Version ${formatVersion(version)}`]);
      const chosen = options.find(([value]) => value === `=${place.base_version}`)?.[0] ?? BASE_SPAN;
      compare.show([['', 'Nothing'], [BASE_SPAN, 'Another window'], ...options], place.base && chosen);
      spanForm.show(service, spanOf(place));
      baseForm.show(service, baseSpanOf(place));
    }
    if (task) {
      const others = tasks.filter((other) => other !== task && (other.events?.includes(shown.event) ?? other.type === task.type) && other.profile);
      const options = others.map((other) => [other.id, `${nameTask(other)}, ${formatTime(other.start)} (task ${other.id})`]);
      compare.show([['', others.length ? 'Nothing' : 'No other task of this type'], ...options], place.base);
    }
    compare.view.hidden = !isService && !task?.profile;
    swap.hidden = compare.view.hidden || !place.base;
  }

  return { menus: [event.view, element('span', { class: 'menu' }, compare.view, swap)], forms: [spanForm.view, baseForm.view], show };
}
