// What the policy editor holds, the request that it becomes, and what saving it would do.

import { FILE_WARNING, MEASUREMENTS, TARGETS, capitalize, describeFilter } from './words.js';

/**
 * @typedef {import('./types.js').Policy} Policy
 * @typedef {import('./types.js').Definition} Definition
 * @typedef {import('./types.js').Checker} Checker
 * @typedef {import('./types.js').Draft} Draft
 * @typedef {import('./types.js').TargetDraft} TargetDraft
 * @typedef {import('./types.js').CheckerDraft} CheckerDraft
 */

const MAX_PERIOD = 3600;
const TIME = /^\d+(\.\d+)?\s*[a-z]/i;

/** The form's words for the keys that the daemon's refusals name. */
const LABELS = new Map([['uriRegex', 'URI regex'], ['uriList', 'URI list']]);

/**
 * @param {string} type
 * @returns {CheckerDraft}
 */
export function newChecker(type) {
  return { type, threshold: String(MEASUREMENTS[type].usual), period: '30', count: '5', filter: 'none', uris: [], regex: '' };
}

/**
 * @param {string} type
 * @returns {TargetDraft}
 */
export function newTarget(type) {
  return { type, checkers: [newChecker(TARGETS[type].usual)] };
}

/** @returns {Draft} */
export function newDraft() {
  return { service: '', duration: '10m', silence: '20m', targets: [newTarget('ON_CPU')] };
}

/**
 * @param {Checker} checker
 * @returns {CheckerDraft}
 */
function toCheckerDraft({ type, threshold, period, count, uriList, uriRegex }) {
  const filter = uriList?.length ? 'list' : uriRegex ? 'regex' : 'none';
  return { type, threshold: String(threshold), period: String(period), count: String(count), filter, uris: [...(uriList ?? [])], regex: uriRegex ?? '' };
}

/**
 * @param {Definition} definition
 * @returns {Draft}
 */
export function toDraft({ service, duration, silence, policy }) {
  return { service, duration, silence, targets: policy.map(({ type, checkers }) => ({ type, checkers: checkers.map(toCheckerDraft) })) };
}

/** @param {string} text */
function wholeNumber(text) {
  return /^\d{1,15}$/.test(text.trim()) ? Number(text) : NaN;
}

/**
 * A figure that is no whole number becomes NaN.
 * @param {CheckerDraft} checker
 * @returns {Checker}
 */
export function toChecker({ type, threshold, period, count, filter, uris, regex }) {
  return {
    type,
    threshold: wholeNumber(threshold),
    period: wholeNumber(period),
    count: wholeNumber(count),
    ...(filter === 'list' && { uriList: uris }),
    ...(filter === 'regex' && { uriRegex: regex }),
  };
}

/**
 * The body of PUT /policies/SERVICE, for a draft with no fault.
 * @param {Draft} draft
 * @returns {Definition}
 */
export function toDefinition({ service, duration, silence, targets }) {
  return {
    service,
    duration: duration.replace(/\s+/g, ''),
    silence: silence.replace(/\s+/g, ''),
    policy: targets.map(({ type, checkers }) => ({ type, checkers: checkers.map(toChecker) })),
  };
}

/**
 * Whether saving one would store what saving the other would.
 * @param {Draft} one
 * @param {Draft} other
 */
export function isSame(one, other) {
  return JSON.stringify(toDefinition(one)) === JSON.stringify(toDefinition(other));
}

/**
 * One URI on each line.
 * @param {string} text
 */
export function splitUris(text) {
  return text.split('\n').map((line) => line.trim()).filter(Boolean);
}

/**
 * @param {CheckerDraft} draft
 * @returns {{field: 'threshold' | 'period' | 'count' | 'uris' | 'regex', text: string} | null}
 */
export function findCheckerFault(draft) {
  const { type, threshold, period, count, uriList, uriRegex } = toChecker(draft);
  if (MEASUREMENTS[type].unit === '%' && !(threshold >= 1 && threshold <= 100)) {
    return { field: 'threshold', text: 'the threshold must be a whole number from 1 to 100.' };
  }
  if (!(threshold >= 1)) return { field: 'threshold', text: 'the threshold must be a whole number, 1 or more.' };
  if (!(period >= 1 && period <= MAX_PERIOD)) return { field: 'period', text: `the period must be a whole number from 1 to ${MAX_PERIOD}.` };
  if (!(count >= 1)) return { field: 'count', text: 'the count must be a whole number, 1 or more.' };
  if (count > period) return { field: 'count', text: `the count can't be above the period, ${period}.` };
  if (uriList?.length === 0) return { field: 'uris', text: 'list a URI, or choose All URIs.' };
  if (uriRegex === '') return { field: 'regex', text: 'give a regex, or choose All URIs.' };
  return null;
}

/**
 * @param {{type: string}} target
 * @param {{type: string}} checker
 */
function locate(target, checker) {
  return `${TARGETS[target.type].label}, ${MEASUREMENTS[checker.type].noun}`;
}

/**
 * What is wrong, where the form can say it better than the daemon; otherwise empty.
 * Regexes are left to the daemon, whose dialect is not the browser's.
 * @param {Draft} draft
 */
export function findFault(draft) {
  if (!draft.service) return 'Name a service, or * for every process on the map.';
  // A browser resolves these in a path, encoded or not.
  if (/^\.\.?$/.test(draft.service)) return `A service named "${draft.service}" needs a policy file.`;
  for (const key of /** @type {const} */ (['duration', 'silence'])) {
    if (!TIME.test(draft[key].trim())) return `Give the ${key} a number and a unit, as in 30s, 10m or 2h.`;
  }
  if (!draft.targets.length) return 'Add a target: a policy needs at least one.';
  for (const target of draft.targets) {
    if (!target.checkers.length) return `${TARGETS[target.type].label}: add a checker, or remove the target.`;
    for (const checker of target.checkers) {
      const fault = findCheckerFault(checker);
      if (fault) return `${locate(target, checker)}: ${fault.text}`;
    }
  }
  return '';
}

/**
 * A refusal without its place in the JSON, which the user never sees.
 * @param {string} refusal
 */
export function explainRefusal(refusal) {
  return capitalize(refusal.replace(/^[\w ]+(:\d+)+: /, '').replace(/^\w+/, (key) => LABELS.get(key) ?? key));
}

/**
 * The URI filters of some targets, each in words.
 * @param {TargetDraft[]} targets
 * @param {TargetDraft[]} [successors] Filters that these have in the same place are left out.
 * @returns {string[]}
 */
export function listFilters(targets, successors = []) {
  const kept = new Set(successors.length ? listFilters(successors) : []);
  const filters = targets.flatMap((target) => target.checkers.flatMap((checker) => {
    const filter = describeFilter(toChecker(checker));
    return filter ? [`${locate(target, checker)} on ${filter}`] : [];
  }));
  return filters.filter((filter) => !kept.has(filter));
}

/**
 * What saving would replace without the user having seen it, as a sentence; otherwise empty.
 * @param {Definition | null} opened What the editor was filled with; null for a new policy.
 * @param {Definition | undefined} stored What the daemon now has for the draft's service.
 */
export function findClash(opened, stored) {
  if (!stored) return '';
  if (opened?.service !== stored.service) return `${stored.service} already has a policy. Saving replaces it whole.`;
  return isSame(toDraft(opened), toDraft(stored)) ? '' : 'This policy was changed elsewhere after you opened it. Saving replaces that version whole.';
}

/**
 * How what is on screen stands to what the daemon has.
 * @param {Draft} draft
 * @param {Definition | null} opened
 * @param {Policy | undefined} stored
 * @returns {{isSaved: boolean, label: string, tone: string, note: string}}
 */
export function findStanding(draft, opened, stored) {
  if (stored && isSame(draft, toDraft(stored))) {
    return { isSaved: true, label: stored.applied ? 'Applied' : 'Not applied', tone: stored.applied ? 'good' : 'warning', note: stored.reason ?? '' };
  }
  let note = findClash(opened, stored);
  if (!stored && opened) {
    const isCopy = opened.service !== draft.service;
    note = isCopy ? `Saving makes a copy. The policy for ${opened.service} stays.` : 'This policy was deleted elsewhere. Saving brings it back.';
  }
  if (stored?.source === 'file') note = `${note} ${FILE_WARNING}`.trim();
  return { isSaved: false, label: opened ? 'Unsaved changes' : 'Not saved yet', tone: 'warning', note };
}
