// The shell: it holds the place and the topology, and keeps the address, the map and the panel in step with them.

import { formatView, parseView, readPlace, selecting, selectionOf, showingAll, takeToken, writePlace } from './app/address.js';
import { ApiError, causeOf } from './app/api.js';
import { banner, failureBanner, lossBanner, unwatchedBanner } from './app/banners.js';
import { byId, element, setText } from './app/dom.js';
import { keepFocus } from './app/focus.js';
import { formatName } from './app/format.js';
import { patch } from './app/patch.js';
import { LIVE, createRange, describeWindow, isLatest, isReplay, loadTopology, refreshDelay } from './app/range.js';
import { createSession } from './app/session.js';
import { createTabs } from './app/tabs.js';
import { startTheme } from './app/theme.js';
import { unwatchedSeconds } from './app/trouble.js';
import { createHoneycomb } from './map/honeycomb.js';
import { Panel } from './panels/panel.js';
import { createPolicies } from './policies/policies.js';
import { ProfilePage } from './profile/profiles.js';
import { NO_PROFILE } from './profile/sources.js';
import { isProfiling } from './tasks/describe.js';
import { createTasks } from './tasks/tasks.js';
import { NO_TRACE } from './traces/place.js';
import { TracePage } from './traces/traces.js';

/** @typedef {import('./app/address.js').Place} Place */

const ADDRESS_DELAY_MS = 150;
const PAGE_REFRESH_MS = 2000;
const embedded = document.querySelector('script#topology')?.textContent;
const arrivedToken = takeToken();
const searchInput = /** @type {HTMLInputElement} */ (byId('search'));

let place = readPlace();
/** @type {import('./types.js').Topology | null} */
let topology = null;
/** @type {import('./app/session.js').Session | null} */
let session = null;
/** @type {ApiError | null} */
let failure = null;
/** @type {ReturnType<typeof createTasks> | null} */
let taskList = null;
/** @type {{refresh: () => unknown, show?: (service: string) => void} | null} */
let policies = null;
/** @type {ProfilePage | null} */
let profiles = null;
/** @type {TracePage | null} */
let traces = null;
/** The page that shows; empty for the map. */
let page = '';
/** Whether the view came with the address, and so was made for the map that is loading, not for the one that shows. */
let viewArrived = true;
let refreshRound = 0;
let refreshTimer = 0;
let pageTimer = 0;
let addressTimer = 0;

const honeycomb = createHoneycomb(byId('map'), {
  onSelect(selection) {
    go(selecting(selection));
    if (session && selection?.kind === 'edge' && byId('map').querySelector(':focus-visible')) panel.takeFocus();
  },
  onView: (view) => adjust({ view: formatView(view) }),
});
const panel = new Panel(byId('panel'), go);
const showRange = createRange(go);
const showTab = createTabs(go);
const account = createSession(begin);

/**
 * A step that Back undoes.
 * @param {Partial<Place>} change
 */
function go(change) {
  writePlace(place, true);
  viewArrived = 'view' in change;
  const leavesEdge = (change.edge ?? place.edge) !== place.edge;
  writePlace({ ...place, ...(leavesEdge && { endpoint: '', statement: '' }), ...change }, false);
  arrive(readPlace());
}

/**
 * A change that comes in bursts, such as a drag. Browsers limit how often the address may change.
 * @param {Partial<Place>} change
 */
function adjust(change) {
  place = { ...place, ...change };
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => writePlace(place, true), ADDRESS_DELAY_MS);
}

/** @param {Partial<Place>} change */
function adjustPage(change) {
  adjust(change);
  ({ profiles, traces })[page]?.show(place);
}

/** @param {Place} next */
function arrive(next) {
  const previous = place;
  /** @param {(keyof Place)[]} keys */
  const changed = (...keys) => keys.some((key) => previous[key] !== next[key]);
  place = next;
  showOnMap(changed);
  if (session && changed('range', 'from', 'to', 'task')) {
    topology = failure = null;
    refresh();
  }
  render();
  showPage(changed);
  // On a small screen the whole page scrolls, and not the panel.
  if (changed('edge', 'node', 'sample') && byId('side').getBoundingClientRect().top < 0) byId('side').scrollIntoView();
}

/** @param {(...keys: (keyof Place)[]) => boolean} changed */
function showPage(changed) {
  if (page === 'policies' && changed('page', 'policy')) policies?.show?.(place.policy);
  ({ profiles, traces })[page]?.show(place);
  if (changed('page', 'profile')) refreshPage();
  // A hidden map has no size to fit itself to.
  if (!page && changed('page') && topology) showTopology(topology, true);
}

function refreshPage() {
  clearTimeout(pageTimer);
  if (!session) return;
  if (!document.hidden) (page ? { traces, profiles, policies }[page] : taskList)?.refresh();
  // The map has its own pace.
  if (page) pageTimer = setTimeout(refreshPage, PAGE_REFRESH_MS);
}

/** @param {(...keys: (keyof Place)[]) => boolean} changed */
function showOnMap(changed) {
  const { search, focus, view } = place;
  if (changed('search')) honeycomb.search((searchInput.value = search));
  if (changed('focus')) honeycomb.focus(focus || null);
  if (changed('edge', 'node')) honeycomb.select(selectionOf(place));
  if (!changed('view', 'focus')) return;
  honeycomb.setView(parseView(view));
  // The search may have moved the map to its match, but the address has the last word.
  if (place.view !== view) adjust({ view });
}

function banners() {
  const focused = topology?.nodes.find((node) => node.id === place.focus);
  const showAll = element('button', { type: 'button', onclick: () => go(showingAll(place)) }, 'Show all');
  return [
    failure && failureBanner(failure, Boolean(topology)),
    topology && unwatchedBanner(topology.window),
    topology && lossBanner(topology.capture),
    focused && banner('focus', 'status', `Showing only ${formatName(focused)} and its neighbours.`, showAll),
  ].filter((made) => made instanceof Element);
}

/** Whether no part of the window was watched. A live one has no length yet in the daemon's first second. */
function isUnknown() {
  return Boolean(topology && !topology.window.watched_seconds && (topology.window.seconds || place.from || place.to));
}

function emptyMap() {
  if (!topology) return [element('p', { class: 'muted' }, failure ? 'There is no map to show.' : 'Loading…')];
  const unwatched = unwatchedSeconds(topology.window) > 0;
  if (isUnknown()) {
    const cause = 'talkmap was not running, or its history does not hold this time. Choose another time range.';
    return [element('h2', {}, 'Nothing is known of this window'), element('p', { class: 'muted' }, cause)];
  }
  let advice = 'Make a request to a service on this machine, and it shows here within seconds. If it does not, run talkmap doctor.';
  if (embedded) advice = 'Run talkmap map again, for longer or with a wider scope.';
  else if (place.task) advice = 'This task has seen no traffic. Leave it to see the whole machine.';
  else if (isReplay(topology)) advice = 'The capture file holds none in this time.';
  else if (place.from || place.to) advice = 'Choose a wider time range, or go live.';
  return [element('h2', {}, `No traffic in ${unwatched ? 'the watched part of ' : ''}this window`), element('p', { class: 'muted' }, advice)];
}

/** @param {import('./types.js').Topology} shown */
function describeTime(shown) {
  const live = session && isLatest(place) && !failure;
  // Two dates take two lines, and would otherwise break at a hyphen.
  const times = describeWindow(shown.window).replace(/– (?=\d+-)/, '–\n');
  return `${isReplay(shown) ? 'Capture file · ' : live ? 'Live · ' : ''}${times}`;
}

function render() {
  page = showTab(session ? place.page : '');
  const open = Boolean(session || embedded) && !page;
  byId('workspace').hidden = searchInput.hidden = !open;
  byId('tabs').hidden = !session;
  for (const id of ['traces', 'profiles', 'policies']) byId(id).hidden = page !== id;
  byId('time').hidden = !session || !open;
  byId('tasks').hidden = !session || Boolean(place.edge || place.node || place.sample);
  const blank = !topology?.nodes.length;
  byId('nothing').hidden = !blank;
  byId('nothing').classList.toggle('hatched', isUnknown());
  byId('map').inert = blank;
  patch(byId('nothing'), blank ? emptyMap() : []);
  patch(byId('banners'), page ? [] : banners());
  setText(byId('window'), topology && !page ? describeTime(topology) : '');
  taskList?.showOpened(page ? '' : place.task);
  showRange(place, topology);
  if (!session || page) byId('period').hidden = true;
  panel.show({ place, topology, session });
}

/**
 * @param {import('./types.js').Topology} fresh
 * @param {boolean} first Whether the map must be brought in step with the place.
 */
function showTopology(fresh, first = !topology) {
  // A window that moves keeps its nodes in their cells. Any other is laid out alike for all who open its address.
  const still = (!isLatest(place) || isReplay(fresh)) && (first || fresh.window.end === topology?.window.end);
  topology = fresh;
  render();
  if (page) return;
  honeycomb.update(fresh, { still, keepsView: first && viewArrived });
  if (first) showOnMap(() => true);
}

async function refresh() {
  const round = ++refreshRound;
  clearTimeout(refreshTimer);
  if (!session) return;
  try {
    const fresh = await loadTopology(session.api, place);
    if (round !== refreshRound) return;
    failure = null;
    showTopology(fresh);
  } catch (error) {
    if (round !== refreshRound) return;
    failure = error instanceof ApiError ? error : new ApiError(500, causeOf(error));
    if (failure.status === 401) return account.expire();
    render();
  }
  if (!page) taskList?.refresh();
  refreshTimer = setTimeout(() => document.hidden || refresh(), refreshDelay(place));
}

/** @param {import('./types.js').Task} task */
function openTask(task) {
  if (task.type === 'TRACE') go({ ...NO_TRACE, traces_of: task.id });
  else if (isProfiling(task)) go({ ...NO_PROFILE, profile: task.id });
  else go({ ...LIVE, ...selecting(null), page: '', task: task.id, focus: '', view: '' });
}

/**
 * An empty container in place of the last session's, to which late answers may still write.
 * @param {string} id Its parent's.
 */
function renew(id) {
  const container = element('div');
  byId(id).replaceChildren(container);
  return container;
}

/** @param {import('./app/session.js').Session | null} signedIn */
function begin(signedIn) {
  session = signedIn;
  topology = failure = null;
  const processes = () => [...new Set(topology?.nodes.filter((node) => node.kind === 'process').map((node) => node.service))].sort();
  byId('opened-task').replaceChildren();
  taskList = session && createTasks(renew('tasks'), renew('opened-task'), { session, processes, onOpen: openTask, onLeave: () => go(LIVE) });
  policies = session && createPolicies(renew('policies'), { session, processes, onOpenTask: openTask });
  profiles = session && new ProfilePage(renew('profiles'), { session, processes, go, adjust: adjustPage });
  traces = session && new TracePage(renew('traces'), { session, processes, go, adjust: adjustPage });
  render();
  refresh();
  showPage(() => true);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (page || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  const leavesSearch = event.target === searchInput && event.key === 'Escape' && !event.isComposing;
  if (!leavesSearch && event.target instanceof Element && event.target.matches('input, textarea, select')) return;
  if (event.key === '/') searchInput.select();
  else if (leavesSearch && place.search) go({ search: '' });
  else if (event.key === 'Escape' && place.sample) go({ sample: '' });
  else if (event.key === 'Escape' && selectionOf(place)) go(selecting(null));
  else if (event.key === 'Escape' && (place.focus || place.search)) go(showingAll(place));
  else return;
  event.preventDefault();
}

searchInput.addEventListener('input', () => {
  adjust({ search: searchInput.value });
  honeycomb.search(place.search);
  render();
});
searchInput.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || event.isComposing) return;
  event.preventDefault();
  if (place.edge || place.node || place.sample) go(selecting(null));
  panel.takeFocus();
});
addEventListener('popstate', () => {
  const token = takeToken();
  viewArrived = true;
  arrive(readPlace());
  if (token && !embedded) account.signIn(token);
});
document.addEventListener('keydown', onKey);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
keepFocus();
startTheme(byId('theme'));
if (embedded) showTopology(JSON.parse(embedded));
else account.signIn(arrivedToken);
