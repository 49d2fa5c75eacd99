// The time range: its controls, and the topology that it asks for.

import { daemonNow } from './clock.js';
import { byId, element, setText } from './dom.js';
import { formatLocal, formatTime } from './format.js';

/** @typedef {import('./address.js').Place} Place */

const MINUTE_MS = 60000;
const DEFAULT_RANGE = '5m';
const RANGES = [
  { id: '1m', label: 'Last minute', minutes: 1 },
  { id: DEFAULT_RANGE, label: 'Last 5 minutes', minutes: 5 },
  { id: '15m', label: 'Last 15 minutes', minutes: 15 },
  { id: '1h', label: 'Last hour', minutes: 60 },
  { id: '6h', label: 'Last 6 hours', minutes: 360 },
  { id: '24h', label: 'Last 24 hours', minutes: 1440 },
  { id: '7d', label: 'Last 7 days', minutes: 10080 },
  { id: '30d', label: 'Last 30 days', minutes: 43200 },
];
const DEFAULT_CHOICE = RANGES[1];
/** Spread this into a move to leave a past window or a task. The length that was chosen stays. */
export const LIVE = { from: '', to: '', task: '' };

/** Whether it asks for the latest time, and not for a past window or a task's. @param {Place} place */
export function isLatest(place) {
  return !place.from && !place.to && !place.task;
}

/** Whether it was read from a capture file, whose latest time is its end. @param {import('../types.js').Topology} topology */
export function isReplay(topology) {
  return topology.capture.backend === 'file';
}

/** @param {Place} place */
function liveRange(place) {
  return RANGES.find(({ id }) => id === place.range) ?? DEFAULT_CHOICE;
}

/**
 * Long ranges cost the daemon more, and change less.
 * @param {Place} place
 */
export function refreshDelay(place) {
  if (place.task) return 2000;
  return place.from || place.to || liveRange(place).minutes > 60 ? 15000 : 2000;
}

/**
 * @param {import('./api.js').Api} api
 * @param {Place} place
 * @returns {Promise<import('../types.js').Topology>}
 */
export async function loadTopology(api, place) {
  if (place.task) return api.get(`/tasks/${encodeURIComponent(place.task)}/topology`);
  if (place.from || place.to) return api.get('/topology', { from: place.from, to: place.to });
  const { id, minutes } = liveRange(place);
  // The daemon's clock says when "now" is: the browser's may be off.
  const stored = id === DEFAULT_RANGE ? null : (await api.get('/history')).window;
  return api.get('/topology', { from: stored && Math.max(Date.parse(stored.start), Date.parse(stored.end) - minutes * MINUTE_MS) });
}

/**
 * @param {(change: Partial<Place>) => void} go
 * @returns {(place: Place, topology: import('../types.js').Topology | null) => void} Shows a place and its window.
 */
export function createRange(go) {
  const menu = /** @type {HTMLSelectElement} */ (byId('range'));
  const [from, to] = ['from', 'to'].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
  const [form, pause, problem] = ['period', 'pause', 'period-problem'].map(byId);
  /** @type {import('../types.js').TimeWindow | undefined} */
  let latest;
  let filledFor = '';
  let replay = false;

  function freeze() {
    const end = latest?.end ?? new Date(daemonNow()).toISOString();
    const start = latest?.seconds ? latest.start : new Date(Date.parse(end) - 5 * MINUTE_MS).toISOString();
    go({ ...LIVE, from: start, to: end });
  }

  menu.append(
    ...RANGES.map(({ id, label }) => element('option', { value: id }, label)),
    element('option', { value: 'past' }, 'Custom range…'),
    element('option', { value: 'task', hidden: true, disabled: true }, 'One task'),
  );
  menu.addEventListener('change', () => {
    if (menu.value === 'past') freeze();
    else go({ ...LIVE, range: menu.value === DEFAULT_RANGE ? '' : menu.value });
  });
  pause.addEventListener('click', () => (['past', 'task'].includes(menu.value) ? go({ ...LIVE, ...(replay && { range: '' }) }) : freeze()));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const [start, end] = [from, to].map((input) => new Date(input.value));
    setText(problem, start < end ? '' : 'The range must end after it begins.');
    if (start < end) go({ ...LIVE, from: start.toISOString(), to: end.toISOString() });
  });

  return (place, topology) => {
    latest = topology?.window;
    replay ||= Boolean(topology && isReplay(topology));
    const past = place.from || place.to ? 'past' : '';
    const choice = place.task ? 'task' : past || liveRange(place).id;
    if (menu.value !== choice) menu.value = choice;
    form.hidden = choice !== 'past';
    // The daemon's default window is the whole of a file.
    if (replay) setText(menu.options[RANGES.indexOf(DEFAULT_CHOICE)], 'Whole file');
    pause.hidden = replay && isLatest(place);
    setText(pause, replay ? 'Whole file' : isLatest(place) ? 'Pause' : 'Go live');
    if (filledFor !== `${place.from} ${place.to}`) {
      filledFor = `${place.from} ${place.to}`;
      from.value = inputTime(place.from);
      to.value = inputTime(place.to);
      setText(problem, '');
    }
  };
}

/** @param {string} text RFC 3339 or epoch milliseconds, from the address */
export function inputTime(text) {
  const time = new Date(/^\d+$/.test(text) ? Number(text) : text).getTime();
  return Number.isNaN(time) ? '' : formatLocal(time);
}

/** @param {import('../types.js').TimeWindow} shown */
export function describeWindow(shown) {
  const start = formatTime(shown.start);
  // After a date, a bare time would be read as that day's.
  const end = start.includes(' ') ? formatLocal(shown.end).replace('T', ' ') : formatTime(shown.end);
  return `${start} – ${end}`;
}
