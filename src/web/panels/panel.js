// The side panel: it chooses what to show for a place, fetches what that needs, and handles its buttons and keys.

import { causeOf } from '../app/api.js';
import { element, fill } from '../app/dom.js';
import { isInUse, patch } from '../app/patch.js';
import { NO_PROFILE } from '../profile/sources.js';
import { pointUnder } from './charts.js';
import { loadDetails, loadSamples, noDetails } from './details.js';
import { edgePanel } from './edge.js';
import { nodePanel } from './node.js';
import { overviewPanel } from './overview.js';
import { backToEdges, goButton, heading } from './parts.js';
import { profileTarget, profileTask } from './profiling.js';
import { samplePanel } from './sample.js';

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
  const advice = `This ${place.edge ? 'edge' : 'node'} had no traffic in this window. Choose another time range, or go back.`;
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
  /** The id of the sample or edge that was left last. */
  cameFrom = '';
  /** Counts refreshes of the details, so that the answer to an outdated one is ignored. */
  refreshNumber = 0;
  loading = false;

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
    container.addEventListener('pointermove', (event) => this.pointAt(pointUnder(event, this.details.series?.points.length ?? 0)));
    container.addEventListener('pointerleave', () => this.pointAt(-1));
    container.addEventListener('keydown', (event) => this.onKey(event));
  }

  /** @param {Scene} scene */
  show(scene) {
    const previous = this.scene;
    const moved = !previous || subjectOf(previous) !== subjectOf(scene);
    const otherEdge = !previous || detailsKeyOf(previous) !== detailsKeyOf(scene);
    const otherReason = previous?.place.reason !== scene.place.reason;
    const otherEndpoint = previous?.place.endpoint !== scene.place.endpoint || previous.place.statement !== scene.place.statement;
    this.scene = scene;
    if (otherEdge) this.details = noDetails();
    if (moved) {
      this.focusPending ||= this.container.contains(document.activeElement);
      this.cameFrom = previous?.place.sample || previous?.place.edge || '';
      this.container.replaceChildren();
    }
    if (otherEdge || otherReason) this.details.paged = false;
    if (otherEdge || otherReason || otherEndpoint) {
      this.loading = false;
      this.refreshNumber++;
    }
    if (scene.place.sample && scene.session) {
      if (moved) this.openSample(scene, scene.session.api);
      return;
    }
    this.draw();
    this.loadOffers(scene);
    if (!this.loading && (moved || otherReason || otherEndpoint || previous?.topology !== scene.topology)) this.refresh(moved || otherReason);
  }

  draw() {
    if (!this.scene || (this.scene.place.sample && this.scene.session)) return;
    patch(this.container, contentOf(this.scene, this.details).filter((part) => part instanceof Element));
    this.returnFocus();
  }

  /** Puts the keyboard on the likeliest next step: the row that was left, the first sample or edge, or else the title. */
  returnFocus() {
    const title = this.container.querySelector('h2');
    if (!this.focusPending || !title) return;
    const rows = this.rows();
    const left = rows.find((row) => row.parentElement?.dataset.key === this.cameFrom);
    const untouched = document.activeElement === document.body || document.activeElement === title;
    if (untouched) (left ?? rows[0] ?? title).focus({ preventScroll: !left });
    this.focusPending = untouched && Boolean(this.scene?.place.edge && !this.scene.place.sample && !this.details.samples);
  }

  /** Moves the keyboard here from elsewhere on the page. */
  takeFocus() {
    this.focusPending = true;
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

  /** @param {boolean} asked Whether the reader wants a new list of samples, even in place of one in use. */
  async refresh(asked) {
    const { details, scene } = this;
    const edge = scene?.topology?.edges.find(({ id }) => id === scene.place.edge);
    if (!scene?.session || !scene.topology || !edge) return;
    const refreshNumber = ++this.refreshNumber;
    const isReading = () => {
      const list = this.container.querySelector('.samples');
      return refreshNumber !== this.refreshNumber || Boolean(list && !(asked && !list.contains(document.activeElement)) && isInUse(list));
    };
    this.loading = true;
    try {
      await loadDetails(scene.session.api, edge, scene.place, scene.topology.window, details, isReading);
      details.problem = '';
    } catch (error) {
      details.problem = causeOf(error);
    }
    if (refreshNumber !== this.refreshNumber) return;
    this.loading = false;
    this.draw();
  }

  /**
   * @param {Scene} scene
   * @param {import('../app/api.js').Api} api
   */
  async openSample(scene, api) {
    const wanted = scene.place.sample;
    let content;
    try {
      const listed = this.details.samples?.find(({ id }) => id === wanted);
      const read = () => api.get(`/samples/${encodeURIComponent(wanted)}`);
      // It gets its trace's id only once that trace is finished.
      const sample = listed?.trace_id ? listed : await (listed ? read().catch(() => listed) : read());
      content = samplePanel(sample, api, () => this.scene?.topology?.edges.find(({ id }) => id === sample.edge));
    } catch (error) {
      const header = element('header', {}, goButton({ sample: '' }, 'link back', '← Back'), heading('No sample to show'));
      content = [header, element('p', { class: 'empty' }, `It could not be read: ${causeOf(error)}. Go back for those that are kept.`)];
    }
    if (!this.scene || subjectOf(this.scene) !== subjectOf(scene)) return;
    fill(this.container, ...content);
    this.container.scrollTop = 0;
    this.returnFocus();
  }

  /** @param {string} action */
  async act(action) {
    const { details, scene } = this;
    if (!scene?.session || !scene.topology) return;
    details.notice = '';
    try {
      if (action === 'newest') {
        details.paged = false;
        await this.refresh(true);
      } else if (action === 'older') {
        const cursor = details.next;
        details.paged = true;
        const page = await loadSamples(scene.session.api, scene.place, scene.topology.window, cursor);
        if (details.next === cursor) Object.assign(details, { samples: [...(details.samples ?? []), ...page.samples], next: page.next });
      } else if (action === 'profile' && !details.started) {
        details.started = true;
        const task = await scene.session.api.post('/tasks', profileTask(scene.topology, scene.place.node, details.choice));
        details.started = false;
        this.go({ ...NO_PROFILE, profile: task.id });
      } else if (!details.started) {
        details.started = true;
        await scene.session.api.post('/tasks', quickTask(scene.topology, scene.place.edge, action === 'sampleErrors'));
      }
    } catch (error) {
      details.started = false;
      details.notice = `That failed: ${causeOf(error)}.`;
    }
    this.draw();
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
