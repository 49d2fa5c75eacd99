// The page of traces: pick a trace, pick a span, and read its bodies or its stacks.

import { ApiError, causeOf } from '../app/api.js';
import { element, fill, setText } from '../app/dom.js';
import { formatCounted, formatDuration, formatLocal } from '../app/format.js';
import { patch } from '../app/patch.js';
import { actionButton, goButton } from '../panels/parts.js';
import { notice, profileFacts } from '../profile/notices.js';
import { createViewer } from '../profile/viewer.js';
import { openNewTask } from '../tasks/dialog.js';
import { listTraces, spanBodies, spanTitle } from './parts.js';
import { NO_TRACE } from './place.js';
import { waterfall } from './waterfall.js';

/**
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').Trace} Trace
 * @typedef {import('../types.js').Span} Span
 * @typedef {{key: string, answer: any}} Request The answer is null until it arrives, and may be an Error.
 */

const PAGE_SIZE = 50;
const PARTS = { whole: 'Stacks with its calls', own: 'Stacks without its calls', bodies: 'Bodies' };
const HOW_TO_KEEP = 'The daemon keeps the trace of each sample if it runs with --traces. A Trace task keeps those of slow requests, with their stacks.';

export class TracePage {
  /** @type {Place | null} */
  place = null;
  /** @type {{traces: import('../types.js').TraceSummary[], next: string | null} | null} */
  list = null;
  paged = false;
  listRound = 0;
  /** @type {Record<'trace' | 'profile', Request>} */
  requests = { trace: { key: '', answer: null }, profile: { key: '', answer: null } };
  /** @type {Set<string>} */
  opened = new Set();
  /** @type {Trace | null} */
  drawn = null;
  nav = element('nav', { 'aria-label': 'Traces' });
  header = element('header');
  problem = element('p', { class: 'bad', role: 'alert' });
  calls = element('div', { class: 'trace-calls' });
  details = element('div', { class: 'details' });
  notice = element('div', { class: 'notices' });

  /**
   * @param {HTMLElement} container
   * @param {import('../profile/profiles.js').Options} options
   */
  constructor(container, options) {
    this.options = options;
    this.viewer = createViewer(options);
    fill(container, this.nav, element('article', {}, this.header, this.problem, this.calls, this.details, this.notice, this.viewer.view));
    container.addEventListener('click', ({ target }) => {
      const { go: change, action, fold } = (target instanceof Element && target.closest('button')?.dataset) || {};
      if (change) options.go(JSON.parse(change));
      if (action) this.act(action);
      if (fold && !this.opened.delete(fold)) this.opened.add(fold);
      if (fold) this.draw();
    });
  }

  /** @param {Place} place */
  show(place) {
    const otherList = this.place?.traces_of !== place.traces_of;
    this.place = place;
    if (otherList) this.act('newest');
    this.draw();
  }

  /** Never rejects: a failure shows above the trace. What could not be read is asked for again. */
  async refresh() {
    const round = this.listRound;
    if (!this.paged) await this.loadList(null);
    for (const request of Object.values(this.requests)) {
      if (round === this.listRound && request.answer instanceof Error) this.ask(request);
    }
  }

  /** @param {string | null} cursor */
  async loadList(cursor) {
    const round = this.listRound;
    try {
      const page = await this.options.session.api.get('/traces', { task: this.place?.traces_of || null, limit: PAGE_SIZE, cursor });
      if (round !== this.listRound) return;
      this.list = { ...page, traces: [...(cursor ? this.list?.traces ?? [] : []), ...page.traces] };
      setText(this.problem, '');
    } catch (error) {
      setText(this.problem, `The list of traces can't be read: ${causeOf(error)}.`);
    }
    this.draw();
  }

  /** @param {Request} request */
  async ask(request) {
    const { key } = request;
    const [path, query] = JSON.parse(key);
    const answer = await this.options.session.api.get(path, query).catch((error) => error);
    if (request.key === key) request.answer = answer;
    this.draw();
  }

  /**
   * @param {'trace' | 'profile'} kind
   * @param {string} path
   * @param {import('../app/api.js').Query} query
   */
  load(kind, path, query) {
    const key = JSON.stringify([path, query]);
    if (this.requests[kind].key !== key) this.ask((this.requests[kind] = { key, answer: null }));
    return this.requests[kind].answer;
  }

  /** @param {string} action */
  act(action) {
    const { session, processes, go } = this.options;
    if (action === 'create') {
      openNewTask({ session, processes: processes(), type: 'TRACE', onCreated: (task) => go(task.type === 'TRACE' ? { ...NO_TRACE, traces_of: task.id } : { page: '' }) });
      return;
    }
    this.listRound++;
    this.paged = action === 'older';
    if (!this.paged) this.list = null;
    this.loadList(this.list?.next ?? null);
  }

  /**
   * Why no trace shows.
   * @param {Place} place
   * @param {Error | null} failure
   */
  whyNoTrace(place, failure) {
    const create = this.options.session.role === 'operator' && actionButton('create', 'New Trace Task', { class: 'primary' });
    if (failure instanceof ApiError && failure.status === 404) return notice('This trace is not kept', `Its calls may still be under way, or it has been deleted. ${HOW_TO_KEEP}`);
    if (failure) return notice("The trace can't be read", `Cause: ${failure.message}.`);
    if (place.trace || !this.list) return notice('Loading…');
    if (this.list.traces.length) return notice('Choose a trace', 'It shows the tree of calls behind one request.', create);
    return place.traces_of ? notice('No trace yet', 'Slow requests show here as they end, and their stacks when the task does.') : notice('No traces', HOW_TO_KEEP, create);
  }

  /**
   * Shows its stacks, or returns why not.
   * @param {Place} place
   * @param {Span} span
   * @param {string} part
   */
  showStacks(place, span, part) {
    const path = `/traces/${encodeURIComponent(place.trace)}/spans/${span.id}/profile`;
    const profile = this.load('profile', path, { children: part === 'own' ? 'exclude' : 'include' });
    if (!profile) return notice('Loading…');
    if (profile instanceof ApiError && profile.status === 404) return notice('No stacks yet', 'They are stored when the task ends. Wait for that, or stop it.');
    if (profile instanceof Error) return notice("The stacks can't be read", `Cause: ${profile.message}.`);
    if (!profile.stacks.length) return notice('No time of its own', 'One of its calls was under way all the time.');
    this.viewer.view.hidden = false;
    this.viewer.show(place, profile, null);
    return null;
  }

  /**
   * @param {Place} place
   * @param {Trace} trace
   */
  drawTrace(place, trace) {
    const find = (/** @type {string | null} */ wanted) => trace.spans.find(({ id }) => id === wanted);
    const span = find(place.span) ?? trace.spans.find(({ profiled }) => profiled) ?? find(trace.origin) ?? trace.spans[0];
    const part = !span.profiled ? 'bodies' : place.part in PARTS ? place.part : 'whole';
    const reason = part === 'bodies' ? null : this.showStacks(place, span, part);
    const tabs = Object.entries(span.profiled ? PARTS : {}).map(([name, label]) => {
      const button = goButton({ part: name, zoom: '' }, 'chip', label);
      button.ariaPressed = String(name === part);
      return button;
    });
    const summary = `${formatLocal(trace.time).replace('T', ' ')} · ${formatDuration(trace.duration_ms)} · ${formatCounted(trace.spans.length, 'call')} · ${trace.trace_id}`;
    patch(this.header, [
      element('h2', {}, trace.spans[0].endpoint),
      element('p', { class: 'muted' }, summary, trace.truncated && element('span', { class: 'warning' }, ' · ⚠ Calls may be missing.')),
    ]);
    patch(this.calls, [waterfall(trace, span.id, this.opened)]);
    const below = part === 'bodies' ? [element('div', { class: 'bodies', 'data-key': span.id }, ...spanBodies(span))] : reason ? [] : [profileFacts(this.requests.profile.answer, '')];
    patch(this.details, [element('div', { class: 'spread' }, spanTitle(span), element('span', { role: 'group', 'aria-label': 'Show' }, ...tabs)), ...below]);
    this.viewer.view.hidden = part === 'bodies' || Boolean(reason);
    patch(this.notice, reason ? [reason] : []);
    if (this.drawn !== trace) this.revealChosen();
    this.drawn = trace;
  }

  /** In a long waterfall, the call whose details show may be far down. Only the waterfall scrolls. */
  revealChosen() {
    const row = this.calls.querySelector('[aria-current]');
    if (row) this.calls.scrollTop += row.getBoundingClientRect().top - this.calls.getBoundingClientRect().top - this.calls.clientHeight / 2;
  }

  draw() {
    const { place } = this;
    if (!place) return;
    const trace = place.trace ? this.load('trace', `/traces/${encodeURIComponent(place.trace)}`, { number: place.tree || null }) : null;
    patch(this.nav, [listTraces(this.list, place, this.paged)]);
    if (trace && !(trace instanceof Error)) return this.drawTrace(place, trace);
    for (const part of [this.header, this.calls, this.details]) fill(part);
    this.viewer.view.hidden = true;
    patch(this.notice, [this.whyNoTrace(place, trace)]);
  }
}
