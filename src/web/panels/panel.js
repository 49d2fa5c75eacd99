// The side panel: it chooses what to show for a place, fetches what that needs, and handles its buttons and keys.

import { causeOf, isAway } from '../app/api.js';
import { element, fill } from '../app/dom.js';
import { isInUse, patch } from '../app/patch.js';
import { unwatchedSeconds } from '../app/trouble.js';
import { NO_PROFILE } from '../profile/sources.js';
import { createStarter } from '../tasks/starter.js';
import { pointUnder } from './charts.js';
import { follow, loadDetails, loadSamples, noDetails } from './details.js';
import { edgePanel } from './edge.js';
import { nodePanel } from './node.js';
import { overviewPanel } from './overview.js';
import { backToEdges, heading } from './parts.js';
import { profileTarget, profileTask } from './profiling.js';
import { missingSample, samplePanel } from './sample.js';

/**
 * @typedef {import('../app/address.js').Place} Place
 * @typedef {{place: Place, topology: import('../types.js').Topology | null, session: import('../app/session.js').Session | null}} Scene
 */

/** Each request reads the processes' files. */
const OFFERS_REFRESH_MS = 15000;

/**
 * @param {Scene} scene
 * @param {import('./details.js').Details} details
 */
function contentOf(scene, details) {
  const { place, topology } = scene;
  if (!topology) return [];
  if (!place.edge && !place.node) return overviewPanel(topology, place);
  const edge = topology.edges.find(({ id }) => id === place.edge);
  if (edge) return edgePanel(edge, topology, scene, details);
  const node = topology.nodes.find(({ id }) => id === place.node);
  if (node) return nodePanel(node, topology, scene, details);
  const when = unwatchedSeconds(topology.window) ? 'the watched part of this window' : 'this window';
  const cause = topology.window.watched_seconds ? `This ${place.edge ? 'edge' : 'node'} had no traffic in ${when}.` : 'This window was not watched.';
  const advice = `${cause} Choose another time range, or go back.`;
  return [element('header', {}, backToEdges(), heading('Not in this window')), element('p', { class: 'empty' }, advice)];
}

/** @param {Scene} scene */
function subjectOf({ place, session }) {
  return JSON.stringify([session?.role, place.edge, place.node, place.sample]);
}

/** @param {Scene} scene */
function detailsKeyOf({ place }) {
  return JSON.stringify([place.edge, place.node, place.range, place.from, place.to, place.task]);
}

export class Panel {
  /** @type {Scene | null} */
  scene = null;
  details = noDetails();
  /** Whether the keyboard was in content that has been replaced, and should go on in the new content. */
  focusPending = false;
  /** Whether a key led there, and not a click. */
  byKeyboard = false;
  /** The id of the sample or edge that was left last. */
  cameFrom = '';
  /** Counts refreshes of the details, so that the answer to an outdated one is ignored. */
  refreshNumber = 0;
  loading = false;
  /** Whether the pointer was moved onto the samples. One that rests where they appear does not count. */
  pointing = false;
  /** Whether the open sample could not be read, and may yet be. */
  sampleDue = false;

  /**
   * @param {HTMLElement} container
   * @param {(change: Partial<Place>) => void} go
   */
  constructor(container, go) {
    this.container = container;
    this.go = go;
    container.addEventListener('click', ({ target }) => {
      const { go: change, action } = (target instanceof Element && target.closest('button')?.dataset) || {};
      if (change) go(JSON.parse(change));
      if (action) this.act(action);
    });
    container.addEventListener('change', ({ target }) => {
      if (!(target instanceof HTMLSelectElement) || !(target.name in this.details.choice)) return;
      Object.assign(this.details.choice, { [target.name]: target.value });
      this.details.notice = '';
      this.draw();
    });
    container.addEventListener('pointermove', (event) => {
      this.pointing = event.target instanceof Element && Boolean(event.target.closest('.samples'));
      this.pointAt(pointUnder(event, this.details.series?.points.length ?? 0));
    });
    container.addEventListener('pointerleave', () => {
      this.pointing = false;
      this.pointAt(-1);
    });
    container.addEventListener('keydown', (event) => this.onKey(event));
  }

  /** @param {Scene} scene */
  show(scene) {
    const previous = this.scene;
    const moved = !previous || subjectOf(previous) !== subjectOf(scene);
    const otherEdge = !previous || detailsKeyOf(previous) !== detailsKeyOf(scene);
    const otherReason = previous?.place.reason !== scene.place.reason;
    const otherEndpoint = previous?.place.endpoint !== scene.place.endpoint || previous.place.statement !== scene.place.statement;
    const answered = previous?.topology !== scene.topology;
    this.scene = scene;
    if (otherEdge) this.details = noDetails();
    if (moved) this.leave(previous);
    if (otherReason) Object.assign(this.details, { listing: null, problem: '', notice: '' });
    if (otherEdge || otherReason || otherEndpoint) {
      this.loading = false;
      this.refreshNumber++;
    }
    if (answered) this.forgetAbsence();
    if (scene.place.sample && scene.session) {
      if (moved || (answered && this.sampleDue)) this.openSample(scene, scene.session.api);
      return;
    }
    this.draw();
    this.loadOffers(scene);
    if (!this.loading && (moved || otherReason || otherEndpoint || answered)) this.refresh();
  }

  /** @param {Scene | null} previous */
  leave(previous) {
    if (this.container.contains(document.activeElement)) this.passFocus();
    this.cameFrom = previous?.place.sample || previous?.place.edge || '';
    this.pointing = false;
    this.container.replaceChildren();
    this.container.scrollTop = 0;
  }

  /** Takes away the errors that said that the daemon was away. */
  forgetAbsence() {
    if (this.details.noticePasses) this.details.notice = '';
    this.container.querySelector('.outcome [data-passes]')?.remove();
  }

  draw() {
    if (!this.scene || (this.scene.place.sample && this.scene.session)) return;
    patch(this.container, contentOf(this.scene, this.details).filter((part) => part instanceof Element));
    this.returnFocus();
  }

  /** For when the element that has the focus is about to go. */
  passFocus() {
    this.focusPending = true;
    this.byKeyboard = Boolean(this.container.querySelector(':focus-visible'));
  }

  /**
   * Puts the keyboard on the likeliest next step: the row that was left, the first sample or edge, or else the title.
   * After a click it is always the title, since a focused sample would hold the list still.
   */
  returnFocus() {
    const title = this.container.querySelector('h2');
    if (!this.focusPending || !title) return;
    const rows = this.rows();
    const left = rows.find((row) => row.parentElement?.dataset.key === this.cameFrom);
    const next = (this.byKeyboard && (left ?? rows[0])) || title;
    const untouched = document.activeElement === document.body || document.activeElement === title;
    if (untouched) next.focus({ preventScroll: next !== left });
    if (untouched && left?.matches('.call')) left.scrollIntoView({ block: 'nearest' });
    this.focusPending = untouched && Boolean(this.scene?.place.edge && !this.scene.place.sample && !this.details.listing);
  }

  /** Moves the keyboard here from elsewhere on the page. */
  takeFocus() {
    this.focusPending = this.byKeyboard = true;
    this.cameFrom = '';
    this.container.querySelector('h2')?.focus();
    this.returnFocus();
  }

  rows() {
    return /** @type {HTMLElement[]} */ ([...this.container.querySelectorAll('.row')]);
  }

  /**
   * Without them every kind is offered, and the daemon refuses those that don't apply.
   * @param {Scene} scene
   */
  async loadOffers({ session, topology, place }) {
    const { details } = this;
    const isProcess = topology?.nodes.some(({ id, kind }) => id === place.node && kind === 'process');
    if (session?.role !== 'operator' || !topology || !isProcess || performance.now() < details.offersDue) return;
    details.offersDue = performance.now() + OFFERS_REFRESH_MS;
    details.offers = await session.api.get('/profile-offers', profileTarget(topology, place.node)).then(({ offers }) => offers, () => null);
    this.draw();
  }

  /** Whether the reader points at the samples, has the focus or a selection in them, or has scrolled past their start. */
  isReadingSamples() {
    const list = this.container.querySelector('.samples');
    if (!list) return false;
    return this.pointing || isInUse(list) || list.getBoundingClientRect().top < Math.max(0, this.container.getBoundingClientRect().top);
  }

  async refresh() {
    const { details, scene } = this;
    const edge = scene?.topology?.edges.find(({ id }) => id === scene.place.edge);
    if (!scene?.session || !scene.topology || !edge) return;
    const refreshNumber = ++this.refreshNumber;
    this.loading = true;
    try {
      const { figures, page } = await loadDetails(scene.session.api, edge, scene.place, scene.topology.window);
      if (refreshNumber !== this.refreshNumber) return;
      Object.assign(details, figures, { problem: '', listing: follow(details.listing, page, this.isReadingSamples()) });
      if (!page.samples.length) details.started &&= details.sampling;
    } catch (error) {
      if (refreshNumber !== this.refreshNumber) return;
      details.problem = causeOf(error);
    }
    this.loading = false;
    this.draw();
  }

  /**
   * @param {Scene} scene
   * @param {import('../app/api.js').Api} api
   */
  async openSample(scene, api) {
    const wanted = scene.place.sample;
    const isWanted = () => this.scene && subjectOf(this.scene) === subjectOf(scene);
    this.sampleDue = false;
    try {
      const listed = this.details.listing?.samples.find(({ id }) => id === wanted);
      const read = () => api.get(`/samples/${encodeURIComponent(wanted)}`);
      // It gets its trace's id only once that trace is finished.
      const sample = listed?.trace_id ? listed : await (listed ? read().catch(() => listed) : read());
      if (!isWanted()) return;
      if (this.container.contains(document.activeElement)) this.passFocus();
      fill(this.container, ...samplePanel(sample, api, () => this.scene?.topology?.edges.find(({ id }) => id === sample.edge)));
    } catch (error) {
      if (!isWanted()) return;
      this.sampleDue = isAway(error);
      patch(this.container, missingSample(error));
    }
    this.returnFocus();
  }

  /** @param {string} action */
  async act(action) {
    const { details, scene } = this;
    if (!scene?.session || !scene.topology) return;
    const { session: { api }, topology, place } = scene;
    const starter = (details.starter ??= createStarter(api));
    details.notice = '';
    try {
      if (action === 'newest') {
        this.showNewest();
      } else if (action === 'older') {
        await this.showOlder((cursor) => loadSamples(api, place, topology.window, cursor));
      } else if (action === 'profile' && !details.started) {
        details.started = true;
        const task = await starter.start(profileTask(topology, place.node, details.choice));
        details.started = false;
        this.go({ ...NO_PROFILE, profile: task.id });
      } else if (!details.started) {
        details.started = true;
        await starter.start(quickTask(topology, place.edge, action === 'sampleErrors'));
      }
    } catch (error) {
      Object.assign(details, { started: false, notice: `That failed: ${causeOf(error)}.`, noticePasses: isAway(error) });
    }
    this.draw();
  }

  showNewest() {
    const { details } = this;
    if (!details.listing?.newer) return;
    details.listing = follow(null, details.listing.newer, false);
    this.cameFrom = '';
    this.passFocus();
    this.draw();
    this.container.querySelector('.samples')?.parentElement?.scrollIntoView({ block: 'nearest' });
  }

  /**
   * A late answer goes to the list that it was asked for, which another filter's may have replaced.
   * @param {(cursor: string) => Promise<import('./details.js').Page>} load
   */
  async showOlder(load) {
    const { listing } = this.details;
    if (!listing?.next) return;
    const { next, paged } = listing;
    listing.paged = true;
    try {
      const page = await load(next);
      if (listing.next === next) Object.assign(listing, { samples: [...listing.samples, ...page.samples], next: page.next });
    } catch (error) {
      listing.paged = paged;
      throw error;
    }
  }

  /** @param {number} cursor */
  pointAt(cursor) {
    if (cursor === this.details.cursor) return;
    this.details.cursor = cursor;
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (!(event.target instanceof Element) || event.altKey) return;
    const count = this.details.series?.points.length ?? 0;
    const across = Number(event.key === 'ArrowRight') - Number(event.key === 'ArrowLeft');
    const down = Number(event.key === 'ArrowDown') - Number(event.key === 'ArrowUp');
    if (across && event.target.matches('.charts')) {
      this.pointAt(this.details.cursor < 0 ? count - 1 : Math.min(count - 1, Math.max(0, this.details.cursor + across)));
    } else if (down && event.target.matches('.row')) {
      const rows = this.rows();
      rows[rows.findIndex((row) => row === event.target) + down]?.focus();
    } else {
      return;
    }
    event.preventDefault();
  }
}

/**
 * A task for one edge. It names a process at one end, if there is one, preferably the callee.
 * @param {import('../types.js').Topology} topology
 * @param {string} edgeId
 * @param {boolean} errorsOnly
 */
function quickTask(topology, edgeId, errorsOnly) {
  const edge = topology.edges.find(({ id }) => id === edgeId);
  const ends = [edge?.target, edge?.source].map((end) => topology.nodes.find(({ id }) => id === end));
  return {
    type: 'NETWORK',
    name: errorsOnly ? 'Errors' : 'All calls',
    service: ends.find((node) => node?.kind === 'process')?.service,
    duration: errorsOnly ? '10m' : '1m',
    samplings: [errorsOnly ? { when_5xx: true } : { max_per_second: 10 }],
  };
}
