// An edge's trouble in figures and words. The daemon says which kinds it has, in `trouble`.
// src/output/topology/reasons.c says the same in the terminal.

import { formatCount, formatCounted, formatDuration, formatPercent, formatSpan } from './format.js';

/** @typedef {import('../types.js').Edge} Edge */
/** @typedef {import('../types.js').TroubleKind} TroubleKind */

/** @type {Record<TroubleKind, {noun: string, plural?: string, mark?: string, meaning?: string}>} */
const KINDS = {
  errors: { noun: 'error' },
  unanswered: { noun: 'unanswered', plural: 'unanswered', meaning: 'the connection ended, or the request timed out, before a response' },
  failed_connects: { noun: 'failed connect', mark: 'conn', meaning: 'refused or timed out' },
  abandoned: { noun: 'abandoned', plural: 'abandoned', meaning: 'the caller gave up before the response began' },
  refused_logins: { noun: 'refused login', mark: 'login' },
  slow_connects: { noun: 'slow connect', mark: 'slow conn', meaning: 'the SYN had to be repeated, as when an accept queue is full' },
  waiting: { noun: 'waiting', plural: 'waiting', mark: 'waiting', meaning: 'no response for 5 s or more at the end of the window' },
};

/** 0 for a healthy edge. @param {Edge} edge */
export function failuresOf(edge) {
  return edge.trouble.reduce((sum, kind) => sum + edge[kind], 0);
}

/** Whether it is failing, and not only by passing failures on. @param {Edge} edge */
export function beginsHere(edge) {
  return Boolean(edge.failures_begun && edge.trouble.length);
}

/**
 * Sorts the worst first, and before all those where failures begin. Failed connects alone come second, or one port scan would bury a failing service.
 * @param {Edge} a @param {Edge} b
 */
export function compareTrouble(a, b) {
  return Number(beginsHere(b)) - Number(beginsHere(a)) ||
    failuresOf(b) - b.failed_connects - (failuresOf(a) - a.failed_connects) || b.failed_connects - a.failed_connects;
}

/** "3 refused logins". @param {Edge} edge @param {TroubleKind} kind */
export function countTrouble(edge, kind) {
  const { noun, plural } = KINDS[kind];
  return plural ? `${formatCount(edge[kind])} ${plural}` : formatCounted(edge[kind], noun);
}

/** The few characters that mark a failing edge; none for a healthy one. @param {Edge} edge */
export function failureMark(edge) {
  if (!edge.trouble.length) return '';
  const [worst] = [...edge.trouble].sort((a, b) => edge[b] - edge[a]);
  const failed = edge.trouble.reduce((sum, kind) => sum + (KINDS[kind].mark ? 0 : edge[kind]), 0);
  const mark = failed < edge[worst] && KINDS[worst].mark;
  return `! ${mark || formatPercent(failed, edge.calls + edge.unanswered)}${beginsHere(edge) ? ' origin' : ''}`;
}

/** Where its failures begin, if calls were linked. @param {Edge} edge */
function explainOrigin({ trouble, failures_begun: begun = 0, failures_passed_on: passed = 0 }) {
  if (!trouble.length) return [];
  return [
    begun ? `${formatCounted(begun, 'failure')} began here: no call that the callee made had failed.` : '',
    passed ? `${formatCounted(passed, 'failure')} came from a later call, and only passed through here.` : '',
  ];
}

/** A sentence for each trouble that an edge's statuses don't explain. @param {Edge} edge */
export function explainTrouble(edge) {
  const sentences = edge.trouble.map((kind) => {
    const count = countTrouble(edge, kind);
    if (kind === 'errors') return edge.aborted ? `${formatCount(edge.aborted)} aborted: the callee closed or reset before its response was complete.` : '';
    if (kind === 'refused_logins') return edge.login_error ? `${count}: ${edge.login_error}` : `${count}.`;
    const slowest = kind === 'slow_connects' && edge.connect_ms ? ` The slowest took ${formatDuration(edge.connect_ms.max)}.` : '';
    return `${count}: ${KINDS[kind].meaning}.${slowest}`;
  });
  return [...sentences, ...explainOrigin(edge)].filter(Boolean);
}

/** The part of a window that was not watched, or 0 if that is under a second. @param {import('../types.js').TimeWindow} shown */
export function unwatchedSeconds({ seconds, watched_seconds: watched }) {
  return seconds - watched >= 1 ? seconds - watched : 0;
}

/**
 * "2 edges, 1 failing". It vouches only for what was seen.
 * @param {Edge[]} edges @param {import('../types.js').TimeWindow} shown
 */
export function summarize(edges, shown) {
  const count = formatCounted(edges.length, 'edge');
  const failing = edges.filter(failuresOf).length;
  if (failing) return `${count}, ${failing} failing`;
  if (!shown.watched_seconds && (shown.seconds || !edges.length)) return 'Not watched';
  if (unwatchedSeconds(shown)) return `${count}, no failure in the ${formatSpan(shown.watched_seconds)} watched`;
  return edges.some((edge) => edge.errors_may_be_missing) ? `${count}, errors may be missing` : `${count}, none failing`;
}
