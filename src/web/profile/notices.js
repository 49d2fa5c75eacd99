// What the page of profiles says: its list, a profile's facts, and why there is nothing to draw.

import { element } from '../app/dom.js';
import { formatCount, formatCounted, formatDuration, formatPercent, formatTime } from '../app/format.js';
import { describeWindow } from '../app/range.js';
import { actionButton, goButton } from '../panels/parts.js';
import { stateBadge, stateOf, titleOf, triggerLine, typeOf } from '../tasks/describe.js';
import { mayShare } from './baseline.js';
import { describeSize, hasTooFew, kindOf } from './kinds.js';
import { NO_PROFILE } from './sources.js';
import { hasProcess } from './tree.js';
import { formatVersion, nameSide } from './words.js';

/**
 * @typedef {import('../app/dom.js').Child} Child
 * @typedef {import('../types.js').Task} Task
 * @typedef {import('../types.js').Profile} Profile
 * @typedef {{tasks: Task[], every_ms: number | null, services: import('../types.js').ProfiledService[], sought?: string}} Catalogue
 *   `sought` is the task that was asked for by its id, so that its absence means something.
 */

const ALWAYS_ON_FLAG = 'talkmap serve --profile-every 1m';

/**
 * @param {string} title
 * @param {...Child} content Text becomes a paragraph.
 */
export function notice(title, ...content) {
  const parts = content.map((part) => (part && typeof part === 'string' ? element('p', { class: 'muted' }, part) : part));
  return element('div', { class: 'notice', 'data-key': title }, element('h3', {}, title), ...parts);
}

/**
 * @param {Partial<import('../app/address.js').Place>} change
 * @param {boolean} current
 * @param {...Child} content
 */
function entry(change, current, ...content) {
  const button = goButton({ ...NO_PROFILE, ...change }, '', ...content);
  if (current) button.ariaCurrent = 'true';
  return element('li', { 'data-key': JSON.stringify(change) }, button);
}

/**
 * @param {Catalogue} catalogue
 * @param {import('../app/address.js').Place} place
 */
export function listProfiles({ tasks, services, every_ms: everyMs }, place) {
  const serviceEntries = services.map(({ service, versions }) => {
    const count = versions.reduce((sum, { profiles }) => sum + profiles, 0);
    return entry({ service }, !place.profile && service === place.service,
      element('strong', {}, service),
      element('span', { class: 'muted' }, `${formatCounted(count, 'profile')} · ${formatCounted(versions.length, 'version')}`));
  });
  const taskEntries = tasks.map((task) => entry({ profile: task.id }, task.id === place.profile,
    element('strong', {}, titleOf(task)),
    stateOf(task) !== 'done' && stateBadge(task),
    element('span', { class: 'muted' }, `${typeOf(task)} · ${formatTime(task.start)}${task.trigger ? ' · by policy' : ''}`)));
  const schedule = everyMs ? [`One every ${formatDuration(everyMs)}${services.length ? '' : '. None yet'}.`] : ['Off. Turn it on with ', element('code', {}, '--profile-every 1m')];
  return [
    element('section', { 'data-key': 'tasks' },
      element('div', { class: 'task-line' }, element('h2', {}, 'Tasks'), actionButton('create', 'New Task', { class: 'primary' })),
      tasks.length ? element('ul', {}, ...taskEntries) : element('p', { class: 'muted' }, 'None has taken a profile.')),
    element('section', { 'data-key': 'services' },
      element('h2', {}, 'Always on'), element('p', { class: 'muted' }, ...schedule), element('ul', {}, ...serviceEntries)),
  ];
}

/**
 * @param {Catalogue} catalogue
 * @param {boolean} isOperator
 */
export function nothingChosen({ tasks, services }, isOperator) {
  const how = isOperator
    ? 'To take one, choose a process on the map and then Profile this, or choose New Task.'
    : 'To take one, sign in with the operator token.';
  const title = tasks.length || services.length ? 'Choose a profile from the list' : 'No profiles yet';
  return notice(title, `A profile shows the functions in which a process runs, waits or takes memory. ${how}`, goButton({ page: '' }, '', 'Go to the map'));
}

/** @param {Catalogue} catalogue */
export function neverProfiled({ every_ms: everyMs }) {
  if (everyMs) return notice('No always-on profiles of this service', 'It gets one in each period in which it is on the map and uses the CPU. Send it some work, and wait.');
  return notice('Always-on profiling is off', 'Start the daemon with this flag to keep profiles by service and version:', element('code', {}, ALWAYS_ON_FLAG));
}

/**
 * For a task that has no profile.
 * @param {Task} task
 * @param {boolean} isOperator
 * @param {number} now The daemon's time.
 */
export function taskProgress(task, isOperator, now) {
  if (task.cancelled) return notice('Cancelled', 'It was stopped before it began, so it took no profile.');
  if (task.state === 'scheduled') return notice('Scheduled', `It starts at ${formatTime(task.start)}.`, isOperator && actionButton('stop', 'Cancel it'));
  if (task.state !== 'running') {
    const cause = task.error ? element('p', { class: 'bad' }, `Cause: ${task.error}`) : 'It ended before it had stored one.';
    return notice('This task took no profile', cause, isOperator && actionButton('create', 'Try a new task'));
  }
  const whole = Math.ceil((task.duration_ms ?? 0) / 1000);
  const done = Math.min(whole, Math.max(0, Math.floor((now - Date.parse(task.start)) / 1000)));
  return notice('Profiling…',
    element('progress', { 'aria-label': 'Progress', max: whole || null, value: done < whole && done }),
    done < whole ? `${done} of ${formatCount(whole)} s. The result shows here, and is kept if you leave.` : 'The result shows here when it is ready.',
    isOperator && actionButton('stop', 'Stop and show'));
}

/** @param {Profile} profile */
export function noStacks(profile) {
  return notice(hasTooFew(profile) ? 'Too few samples' : 'No stacks', kindOf(profile).empty);
}

/** @param {Task} task */
export function taskCause(task) {
  const causes = [task.trigger && triggerLine(task.trigger), task.profile && task.error && element('p', { class: 'warning' }, `It ended early: ${task.error}`)];
  return causes.filter((cause) => cause instanceof Element);
}

/**
 * The window, the size, and what is missing.
 * @param {Profile} profile
 * @param {string} label
 */
export function profileFacts(profile, label) {
  const { window, lost, cut, stacks, method, notes = [] } = profile;
  const count = stacks.reduce((sum, stack) => sum + stack.count, 0);
  const losses = [
    lost && `${formatCounted(lost, 'stack')} lost (${formatPercent(lost, lost + count)})`,
    cut && `${formatCounted(cut, 'stack')} cut short of the root (${formatPercent(Math.min(cut, count), count)})`,
  ].filter(Boolean).join(', ');
  return element('p', { class: 'muted' },
    label && element('strong', {}, `${label} · `),
    `${window?.start ? `${describeWindow(window)} · ` : ''}${describeSize(profile)} · ${method ? `taken with ${method} · ` : ''}`,
    losses ? element('span', { class: 'warning' }, `⚠ ${losses}`) : 'no stacks lost or cut',
    count > 0 && hasTooFew(profile) && element('span', { class: 'warning' }, ' · ⚠ Too few samples to rely on the shares: profile it for longer, or under load.'),
    ...notes.map((note) => element('span', { class: 'warning' }, ` · ⚠ ${note}`)));
}

/**
 * The facts of both sides, each with its name, and what may mislead in their comparison.
 * @param {Profile} profile
 * @param {Profile} base
 * @param {import('../app/address.js').Place} place
 * @param {Task[]} tasks
 */
export function comparisonFacts(profile, base, place, tasks) {
  /** @type {(side: Profile, task: string, version: string) => string} */
  const name = (side, task, version) =>
    (place.profile ? nameSide(side, tasks.find(({ id }) => id === task)) : `${place.service}${version && ` ${formatVersion(version)}`}`);
  const isWhole = place.pid && !hasProcess(base, Number(place.pid));
  const own = { start: '', end: '', ...profile.window, version: place.version };
  const other = { start: '', end: '', ...base.window, version: place.base_version };
  const warnings = [
    !place.profile && mayShare(own, other) && 'Some recordings are in both windows, so changes look smaller than they are.',
    Date.parse(other.start) > Date.parse(own.start) && 'The baseline is the later of the two, so ▲ marks what was larger before.',
  ];
  return [
    profileFacts(profile, `Profile: ${name(profile, place.profile, place.version)}`),
    profileFacts(base, `Baseline: ${name(base, place.base, place.base_version)}${isWhole ? ` (all processes, as none has pid ${place.pid})` : ''}`),
    ...warnings.filter(Boolean).map((warning) => element('p', { class: 'warning' }, `⚠ ${warning}`)),
  ];
}
