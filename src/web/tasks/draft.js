// What the New Task form holds, and the request that it becomes.

import { EVENTS, eventMembers, isSnapshot } from './events.js';

/**
 * @typedef {object} RuleDraft Text is as it was typed; empty means the daemon's default.
 * @property {string} pattern
 * @property {boolean} when4xx
 * @property {boolean} when5xx
 * @property {string} minDuration
 * @property {boolean} keepRequest
 * @property {string} requestSize
 * @property {boolean} keepResponse
 * @property {string} responseSize
 */

/**
 * @typedef {object} Draft
 * @property {import('../types.js').Task['type']} type
 * @property {string} name
 * @property {string} process A node's name, or a pid.
 * @property {string | null} start Local time; null for now.
 * @property {string} duration
 * @property {RuleDraft[]} rules
 * @property {string[]} events
 * @property {string} url
 * @property {{endpoint: string, minDuration: string, dumpPeriod: string, maxTraces: string}} requests Those that a TRACE task keeps.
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

/** @param {string} text */
function quantity(text) {
  const packed = text.replace(/(?<=\d)\s+(?=[a-z])/i, '').trim();
  return /^\d+(\.\d+)?$/.test(packed) ? Number(packed) : packed || undefined;
}

/** @param {RuleDraft} rule */
function toSampling(rule) {
  return {
    uri_pattern: rule.pattern || undefined,
    // Conditions that are all false would sample nothing, while a rule that names none samples all that it matches.
    when_4xx: rule.when4xx || undefined,
    when_5xx: rule.when5xx || undefined,
    min_duration: quantity(rule.minDuration),
    setting: {
      require_request: rule.keepRequest,
      max_request_size: rule.keepRequest ? quantity(rule.requestSize) : undefined,
      require_response: rule.keepResponse,
      max_response_size: rule.keepResponse ? quantity(rule.responseSize) : undefined,
    },
  };
}

/** @param {Draft['requests']} requests */
function toTraceMembers({ endpoint, minDuration, dumpPeriod, maxTraces }) {
  return { endpoint: endpoint.trim() || undefined, min_duration: quantity(minDuration), dump_period: quantity(dumpPeriod), max_traces: quantity(maxTraces) };
}

/**
 * The body of POST /tasks, for a draft with no fault.
 * @param {Draft} draft
 */
export function toRequest(draft) {
  const process = draft.process.trim();
  return {
    type: draft.type,
    name: draft.name.trim() || undefined,
    ...(/^\d+$/.test(process) ? { pid: Number(process) } : { service: process || undefined }),
    start: draft.start === null ? undefined : new Date(draft.start).toISOString(),
    duration: isSnapshot(draft.type, draft.events) ? undefined : quantity(draft.duration),
    ...eventMembers(draft.type, draft.events),
    ...(draft.type === 'TRACE' && toTraceMembers(draft.requests)),
    url: (draft.type === 'PPROF' && draft.url.trim()) || undefined,
    samplings: draft.type === 'NETWORK' ? draft.rules.map(toSampling) : undefined,
  };
}

/**
 * What is wrong, where the form can say it better than the daemon; otherwise empty.
 * Regexes are left to the daemon, whose dialect is not the browser's.
 * @param {Draft} draft
 */
export function findFault(draft) {
  if (draft.start !== null && Number.isNaN(Date.parse(draft.start))) return 'Give the start a date and a time.';
  if (draft.type !== 'NETWORK' && !draft.process.trim()) return 'Name the process to profile, or give its pid.';
  if (EVENTS[draft.type] && !draft.events.length) return 'Choose at least one event.';
  if (isSnapshot(draft.type, draft.events)) return '';
  if (draft.type !== 'NETWORK' && !draft.duration.trim()) return 'Give the profile a duration, such as 30s.';
  if (typeof quantity(draft.duration) === 'number') return 'Give the duration a unit, as in 30s, 10m or 2h.';
  for (const [index, rule] of draft.rules.entries()) {
    const first = draft.rules.findIndex((other) => other.pattern === rule.pattern);
    if (first < index) {
      const shared = rule.pattern ? 'the same URI pattern' : 'no URI pattern';
      return `Rules ${first + 1} and ${index + 1} have ${shared}: give each its own.`;
    }
    if (!rule.keepRequest && !rule.keepResponse) return `Rule ${index + 1} must keep the request or the response.`;
  }
  return '';
}

/**
 * A refusal without its place in the JSON, which the user never sees.
 * @param {string} refusal
 */
export function explainRefusal(refusal) {
  const cause = refusal.replace(/^[\w ]+(:\d+)+: /, '').replace(/^\w+/, (key) => LABELS.get(key) ?? key);
  return cause.charAt(0).toUpperCase() + cause.slice(1);
}

/**
 * One of a task's rules in words: "^/pay: 5xx or at least 250 ms".
 * @param {Record<string, unknown>} sampling
 * @param {boolean} alone Whether the task has no other rule.
 */
export function describeSampling(sampling, alone) {
  const { uri_pattern: pattern, when_4xx: when4xx, when_5xx: when5xx, min_duration: least = null } = sampling;
  const slow = least !== null && `at least ${least}${Number.isNaN(Number(least)) ? '' : ' ms'}`;
  const conditions = [when5xx && '5xx', when4xx && '4xx', slow].filter(Boolean).join(' or ');
  const otherwise = when4xx === false || when5xx === false ? 'nothing' : 'every call';
  return `${pattern ?? (alone ? 'Any URI' : 'Other URIs')}: ${conditions || otherwise}`;
}
