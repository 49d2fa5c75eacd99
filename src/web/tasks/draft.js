// What the New Task form holds, and the request that it becomes.

import { eventMembers, isSnapshot } from './events.js';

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

/**
 * A number if it has no unit, and undefined if it is empty.
 * @param {string} text
 */
export function quantity(text) {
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
  const isPid = /^\d+$/.test(process);
  return {
    type: draft.type,
    name: draft.name.trim() || undefined,
    ...(isPid ? { pid: Number(process) } : { service: process || undefined }),
    allow_absent: (draft.type === 'NETWORK' && process && !isPid) || undefined,
    start: draft.start === null ? undefined : new Date(draft.start).toISOString(),
    duration: isSnapshot(draft.type, draft.events) ? undefined : quantity(draft.duration),
    ...eventMembers(draft.type, draft.events),
    ...(draft.type === 'TRACE' && toTraceMembers(draft.requests)),
    url: (draft.type === 'PPROF' && draft.url.trim()) || undefined,
    samplings: draft.type === 'NETWORK' ? draft.rules.map(toSampling) : undefined,
  };
}
