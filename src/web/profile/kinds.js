// What a profile measures, and the words for it.

import { formatBytes, formatCounted, formatDuration } from '../app/format.js';

/**
 * @typedef {'count' | 'duration' | 'bytes'} Weight A value of `by`.
 * @typedef {{by?: Weight, columns?: {unit: string, words: string}[]}} Description Types other than those in KINDS have one.
 * @typedef {import('../types.js').Profile & Description} Profile
 */

/**
 * @typedef {object} Kind
 * @property {Weight} by The default.
 * @property {string} noun What the count counts.
 * @property {Weight | null} amount The other column, if there is one.
 * @property {string} words What follows its total.
 * @property {string} empty Why there may be no stacks.
 */

/** With fewer, a share can be off by 20 points. */
const ENOUGH_SAMPLES = 25;
const CPU_TYPES = ['ON_CPU', 'ITIMER', 'CTIMER'];
const NO_SAMPLES = 'It ran too little for the timer to catch it. Profile it for longer or under load, or take a wall-time profile to see where it waits.';

/** @type {Record<string, Kind | undefined>} */
const KINDS = {
  ON_CPU: { by: 'count', noun: 'sample', amount: 'duration', words: 'of CPU',
    empty: NO_SAMPLES },
  OFF_CPU: { by: 'duration', noun: 'wait', amount: 'duration', words: 'blocked over all threads',
    empty: 'It never blocked in this window. Take an on-CPU profile to see where it runs.' },
};

/**
 * @param {Profile} profile
 * @returns {Kind}
 */
export function kindOf({ type, by = 'count', columns: [count, other] = [] }) {
  const amount = other ? (other.unit === 'bytes' ? 'bytes' : 'duration') : null;
  const empty = CPU_TYPES.includes(type) ? NO_SAMPLES : 'Nothing was recorded in this window.';
  return KINDS[type] ?? { by, noun: count.words, amount, words: other?.words, empty };
}

/** @param {Profile} profile */
export function hasTooFew({ type, stacks }) {
  return CPU_TYPES.includes(type) && stacks.reduce((sum, stack) => sum + stack.count, 0) < ENOUGH_SAMPLES;
}

/**
 * @param {{count: number, duration_ms?: number, bytes?: number}} stack
 * @param {Weight} by
 */
export function weightOf(stack, by) {
  return stack[by === 'duration' ? 'duration_ms' : by] ?? 0;
}

/**
 * @param {Profile} profile
 * @param {Weight} by
 * @returns {(weight: number) => string}
 */
export function weightFormat(profile, by) {
  const { noun } = kindOf(profile);
  return { count: (/** @type {number} */ count) => formatCounted(count, noun), duration: formatDuration, bytes: formatBytes }[by];
}

/**
 * "100 samples at 99 Hz, 1 s of CPU"
 * @param {Profile} profile
 */
export function describeSize(profile) {
  const { amount, words } = kindOf(profile);
  /** @param {Weight} by */
  const total = (by) => weightFormat(profile, by)(profile.stacks.reduce((sum, stack) => sum + weightOf(stack, by), 0));
  return `${total('count')}${profile.frequency ? ` at ${profile.frequency} Hz` : ''}${amount ? `, ${total(amount)} ${words}` : ''}`;
}
