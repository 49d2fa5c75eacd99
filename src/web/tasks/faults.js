// What is wrong or doubtful in the New Task form, and in which field.

import { formatTime } from '../app/format.js';
import { quantity } from './draft.js';
import { EVENTS, isSnapshot } from './events.js';

/**
 * @typedef {import('./draft.js').Draft} Draft
 * @typedef {object} Fault
 * @property {string} text
 * @property {string} [field] An input's name, which is its key in the request.
 * @property {number} [rule] The rule that has the field, from 1.
 */

/** The form's words for the keys that the daemon's refusals name. */
const LABELS = new Map([
  ['uri_pattern', 'URI pattern'],
  ['min_duration', 'Minimum duration'],
  ['max_request_size', 'Request size'],
  ['max_response_size', 'Response size'],
  ['duration', 'Duration'],
  ['service', 'Process'],
  ['start', 'Start time'],
  ['name', 'Name'],
  ['url', 'URL'],
  ['endpoint', 'Endpoint'],
  ['dump_period', 'Stack every'],
  ['max_traces', 'Traces to keep'],
]);

/** @type {[RegExp, string][]} The fields of the refusals that don't begin with a key. */
const SUBJECTS = [[/^(no such process|pid)\b/, 'service'], [/ lasts at most /, 'duration']];

/**
 * The daemon would begin at once, which is not what Start later asks for.
 * @param {string} start
 * @param {number} now
 */
function faultOfStart(start, now) {
  if (Number.isNaN(Date.parse(start))) return 'Give the start a date and a time.';
  return Date.parse(start) > now ? '' : `The start time has passed: the daemon's clock says ${formatTime(now).slice(0, -':00'.length)}.`;
}

/**
 * @param {Draft['rules']} rules
 * @returns {Fault | null}
 */
function findRuleFault(rules) {
  for (const [index, { pattern, keepRequest, keepResponse }] of rules.entries()) {
    const rule = index + 1;
    const first = rules.findIndex((other) => other.pattern === pattern) + 1;
    const shared = pattern ? 'the same URI pattern' : 'no URI pattern';
    if (first < rule) return { text: `Rules ${first} and ${rule} have ${shared}: give each its own.`, field: 'uri_pattern', rule };
    if (!keepRequest && !keepResponse) return { text: `Rule ${rule} must keep the request or the response.`, field: 'require_request', rule };
  }
  return null;
}

/**
 * What the form can say better than the daemon. Regexes are left to the daemon, whose dialect is not the browser's.
 * @param {Draft} draft
 * @param {number} now The daemon's time.
 * @returns {Fault | null}
 */
export function findFault(draft, now) {
  const start = draft.start !== null && faultOfStart(draft.start, now);
  if (start) return { text: start, field: 'start' };
  if (draft.type !== 'NETWORK' && !draft.process.trim()) return { text: 'Name the process to profile, or give its pid.', field: 'service' };
  if (EVENTS[draft.type] && !draft.events.length) return { text: 'Choose at least one event.', field: `${draft.type}-event` };
  if (isSnapshot(draft.type, draft.events)) return null;
  if (draft.type !== 'NETWORK' && !draft.duration.trim()) return { text: 'Give the profile a duration, such as 30s.', field: 'duration' };
  if (typeof quantity(draft.duration) === 'number') return { text: 'Give the duration a unit, as in 30s, 10m or 2h.', field: 'duration' };
  return findRuleFault(draft.rules);
}

/**
 * What is allowed, but may never match.
 * @param {Draft} draft
 * @param {boolean} isAbsent Whether the daemon finds no such service.
 * @returns {Fault[]}
 */
export function findDoubts(draft, isAbsent) {
  const absent = { text: `No process named '${draft.process.trim()}' is running. The task sees nothing until one is.`, field: 'service' };
  const spaced = draft.rules.flatMap(({ pattern }, index) => {
    const where = [/^\s/.test(pattern) && 'begins', /\s$/.test(pattern) && 'ends'].filter(Boolean).join(' and ');
    return where ? [{ text: `Rule ${index + 1}: URI pattern ${where} with a space, so it may never match.`, field: 'uri_pattern', rule: index + 1 }] : [];
  });
  return isAbsent ? [absent, ...spaced] : spaced;
}

/**
 * A refusal in the form's words, without its place in the JSON, which the user never sees.
 * @param {string} refusal
 * @returns {Fault}
 */
export function explainRefusal(refusal) {
  const [, cause, number] = /^(?:[\w ]+(?::\d+)+: )?(.*?)(?: \(rule (\d+)\))?$/s.exec(refusal) ?? [];
  const key = /^\w*/.exec(cause)?.[0] ?? '';
  const worded = (LABELS.get(key) ?? key.charAt(0).toUpperCase() + key.slice(1)) + cause.slice(key.length);
  const field = LABELS.has(key) ? key : SUBJECTS.find(([words]) => words.test(cause))?.[1];
  return number ? { text: `Rule ${number}: ${worded}`, field, rule: Number(number) } : { text: worded, field };
}
