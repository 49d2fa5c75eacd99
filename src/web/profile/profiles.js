// The page of profiles: it lists them, loads those that the place names, and hands them to the viewer.

import { ApiError, causeOf, isAway } from '../app/api.js';
import { daemonNow } from '../app/clock.js';
import { element, fill, saveFile, setText } from '../app/dom.js';
import { patch } from '../app/patch.js';
import { createSetback } from '../app/setback.js';
import { actionButton } from '../panels/parts.js';
import { isActive, isProfiling, typeOf } from '../tasks/describe.js';
import { openNewTask } from '../tasks/dialog.js';
import { createChoosers } from './choosers.js';
import { comparisonFacts, listProfiles, neverProfiled, noStacks, notice, nothingChosen, profileFacts, taskCause, taskProgress } from './notices.js';
import { NO_PROFILE, downloadOf, latestSpan, sourcesOf } from './sources.js';
import { createViewer, weighedBy } from './viewer.js';
import { nameTask } from './words.js';

/**
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {import('../types.js').Profile} Profile
 * @typedef {import('./viewer.js').Moves & {session: import('../app/session.js').Session, processes: () => string[]}} Options
 */

const DOWNLOADS = { svg: ['SVG', 'svg'], folded: ['Folded', 'folded'], pprof: ['pprof', 'pb.gz'] };
/** Listing the always-on profiles reads the whole history of them, and it changes slowly. */
const SERVICES_REFRESH_MS = 5000;

export class ProfilePage {
  /** @type {Place | null} */
  place = null;
  /** @type {import('./notices.js').Catalogue | null} */
  catalogue = null;
  /** @type {Map<string, Profile | Error | null>} By source; null until it arrives. */
  loaded = new Map();
  refreshing = false;
  servicesDue = 0;
  setback = createSetback();
  list = element('nav', { 'aria-label': 'Profiles' });
  title = element('h2', { tabindex: -1 });
  facts = element('div');
  notice = element('div', { class: 'notices' });
  listProblem = element('p', { class: 'bad', role: 'alert' });
  actionProblem = element('p', { class: 'bad', role: 'alert' });
  downloads = element('span', { class: 'actions', role: 'group', 'aria-label': 'Download' },
    element('span', { class: 'muted' }, 'Download'), ...Object.entries(DOWNLOADS).map(([format, [label]]) => actionButton(format, label)));

  /**
   * @param {HTMLElement} container
   * @param {Options} options `adjust` must come back as `show`, as `go` does.
   */
  constructor(container, options) {
    this.options = options;
    this.choosers = createChoosers(options.session.api, options.go, (step) => this.watch(step));
    this.viewer = createViewer(options);
    const header = element('header', {},
      element('div', { class: 'actions' }, this.title, ...this.choosers.menus, this.downloads),
      ...this.choosers.forms, this.facts, this.listProblem, this.actionProblem);
    fill(container, this.list, element('article', {}, header, this.notice, this.viewer.view));
    container.addEventListener('click', ({ target }) => {
      const { go: change, action } = (target instanceof Element && target.closest('button')?.dataset) || {};
      if (change) options.go(JSON.parse(change));
      if (action) this.watch(this.act(action));
    });
  }

  /** @param {Promise<void>} step Its failure shows in the header. */
  async watch(step) {
    await step.then(() => this.setback.set(), this.setback.set);
    this.draw();
    if (this.setback.cause()) this.actionProblem.scrollIntoView({ block: 'nearest' });
  }

  /** @param {Place} place */
  show(place) {
    const moved = this.place?.profile !== place.profile || this.place.service !== place.service;
    this.place = place;
    if (moved) this.setback.set();
    this.draw();
    if (moved && document.activeElement === document.body) this.title.focus();
  }

  /** Never rejects: a failure shows in the header. */
  async refresh() {
    if (this.refreshing) return;
    this.refreshing = true;
    try {
      const { api } = this.options.session;
      const due = !this.catalogue || performance.now() > this.servicesDue;
      if (due) this.servicesDue = performance.now() + SERVICES_REFRESH_MS;
      const [{ tasks }, alwaysOn] = await Promise.all([api.get('/tasks'), due ? api.get('/profiles', { from: 0 }) : this.catalogue]);
      const wanted = this.place?.profile;
      // The list has a cap, and may be older than the task.
      if (wanted && !tasks.some((/** @type {{id: string}} */ { id }) => id === wanted)) tasks.push(...(await this.findTask(wanted)));
      this.catalogue = { ...alwaysOn, tasks: tasks.filter(isProfiling), sought: wanted };
      setText(this.listProblem, '');
      this.setback.follow(true);
      for (const [key, answer] of this.loaded) if (isAway(answer)) this.loaded.delete(key);
    } catch (error) {
      this.setback.follow(false);
      setText(this.listProblem, `The profiles can't be listed: ${causeOf(error)}. Retrying.`);
    }
    this.refreshing = false;
    this.draw();
  }

  /** @param {string} id */
  async findTask(id) {
    if (this.catalogue?.sought === id && !this.catalogue.tasks.some((task) => task.id === id)) return [];
    try {
      return [await this.options.session.api.get(`/tasks/${encodeURIComponent(id)}`)];
    } catch (error) {
      if (error instanceof ApiError && error.status >= 400 && error.status < 500) return [];
      throw error;
    }
  }

  /**
   * Requests the profiles that are not loaded yet, and drops those that are not needed.
   * @param {import('./sources.js').Source[]} sources
   */
  load(sources) {
    const keys = sources.map((source) => JSON.stringify(source));
    for (const key of this.loaded.keys()) if (!keys.includes(key)) this.loaded.delete(key);
    return sources.map(({ path, query }, index) => {
      const key = keys[index];
      if (!this.loaded.has(key)) {
        this.loaded.set(key, null);
        this.options.session.api.get(path, query).catch((error) => error).then((answer) => {
          if (this.loaded.has(key)) this.loaded.set(key, answer);
          this.draw();
        });
      }
      return this.loaded.get(key) ?? null;
    });
  }

  /**
   * Why there is no profile to ask for, or null.
   * @param {Place} place
   * @param {import('./notices.js').Catalogue} catalogue
   */
  obstacle(place, catalogue) {
    const isOperator = this.options.session.role === 'operator';
    if (place.profile) {
      const task = catalogue.tasks.find(({ id }) => id === place.profile);
      if (task) return isActive(task) || !task.profile ? taskProgress(task, isOperator, daemonNow()) : null;
      if (catalogue.sought !== place.profile) return notice('Loading…');
      return notice('No such profile', `Task ${place.profile} takes no profile, or is no longer kept. Choose one from the list.`);
    }
    if (!place.service) return nothingChosen(catalogue, isOperator);
    return catalogue.services.some(({ service }) => service === place.service) ? null : neverProfiled(catalogue);
  }

  draw() {
    const { place, catalogue } = this;
    if (!place) return;
    const service = catalogue?.services.find((each) => each.service === place.service);
    const latest = service && !place.start && !place.end && latestSpan(service, place.version);
    // Fixes the window in the address, so that a reload or a shared link shows the same profile.
    if (latest && latest.start) return this.options.adjust(latest);
    const task = catalogue?.tasks.find(({ id }) => id === place.profile);
    const obstacle = catalogue ? this.obstacle(place, catalogue) : notice('Loading…');
    const answers = this.load(obstacle ? [] : sourcesOf(place));
    const [profile = null, base = null] = answers.map((answer) => (answer instanceof Error ? null : answer));
    const reason = obstacle ?? whyNotDrawn(answers, place);

    patch(this.list, catalogue ? listProfiles(catalogue, place) : []);
    const subject = task ? `${nameTask(task)} · ${typeOf(task)}` : place.service && `${place.service} · always on`;
    setText(this.title, subject || 'Profiles');
    this.choosers.show(place, catalogue?.tasks ?? [], catalogue?.services ?? []);
    const facts = profile && (base ? comparisonFacts(profile, base, place, catalogue?.tasks ?? []) : [profileFacts(profile, '')]);
    patch(this.facts, [...(task ? taskCause(task) : []), ...(facts ?? [])]);
    setText(this.actionProblem, this.setback.cause() && `That failed: ${this.setback.cause()}.`);
    patch(this.notice, reason ? [reason] : []);
    this.downloads.hidden = this.viewer.view.hidden = Boolean(reason);
    if (profile && !reason) this.viewer.show(place, profile, base);
  }

  /** @param {string} action */
  async act(action) {
    const { place, options: { session, processes, go } } = this;
    if (!place) return;
    if (action === 'create') {
      /** @param {import('../types.js').Task} task */
      const onCreated = (task) => go(isProfiling(task) ? { ...NO_PROFILE, profile: task.id } : { page: '' });
      openNewTask({ session, processes: processes(), type: 'ON_CPU', onCreated });
    } else if (action === 'stop') {
      await session.api.post(`/tasks/${encodeURIComponent(place.profile)}/stop`);
      await this.refresh();
    } else if (action === 'retry') {
      this.loaded.clear();
      this.draw();
    } else {
      const [profile] = this.load(sourcesOf(place));
      if (!profile || profile instanceof Error) return;
      const { path, query } = downloadOf(place, action, weighedBy(profile, place));
      const name = (place.profile ? `task-${place.profile}` : place.service).replace(/[^\w.-]+/g, '_');
      saveFile(await session.api.getFile(path, query), `talkmap-${name}.${DOWNLOADS[/** @type {keyof DOWNLOADS} */ (action)][1]}`);
    }
  }
}

/**
 * @param {(Profile | Error | null)[]} answers The profile's and, if there is one, the baseline's.
 * @param {Place} place
 */
function whyNotDrawn(answers, place) {
  const otherwise = place.profile ? 'Compare with another task, or with nothing.' : 'Choose another version or window, or Latest.';
  /** @type {string | null} */
  let type = null;
  for (const [index, answer] of answers.entries()) {
    const side = index ? 'baseline' : 'profile';
    if (!answer) return notice('Loading…');
    if (answer instanceof ApiError && answer.status === 404 && !place.profile) return notice(`Nothing was recorded in the ${side}'s window`, otherwise);
    if (answer instanceof Error) return notice(`The ${side} can't be read`, `Cause: ${answer.message}.`, actionButton('retry', 'Try again'));
    if (type && answer.type !== type) return notice("Profiles of different types can't be compared", otherwise);
    if (!answer.stacks.length) return index || !place.profile ? notice(`The ${side} has no stacks`, otherwise) : noStacks(answer);
    type = answer.type;
  }
  return null;
}
