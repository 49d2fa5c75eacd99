// A profile's figures in words.

import { formatPercent } from '../app/format.js';
import { targetOf } from '../tasks/describe.js';
import { changeOf, sourceOf } from './tree.js';

/**
 * @typedef {object} Scene What the flame graph and the table both show.
 * @property {import('./tree.js').Tree} tree
 * @property {import('./tree.js').Call} zoomed
 * @property {Set<import('./tree.js').Frame> | null} matches Null with no search.
 * @property {(weight: number) => string} formatWeight
 */

/** A smaller change of share would print as 0.0. */
const LEAST_CHANGE = 0.0005;
const NAMED_PROCESSES = 3;

/** @param {number} change */
export function directionOf(change) {
  if (Math.abs(change) < LEAST_CHANGE) return 'same';
  return change > 0 ? 'grew' : 'shrank';
}

/**
 * In percentage points: "▲ +12.5".
 * @param {number} change
 */
export function formatChange(change) {
  const points = Math.abs(100 * change).toFixed(1);
  return { same: '0.0', grew: `▲ +${points}`, shrank: `▼ −${points}` }[directionOf(change)];
}

/**
 * "cart.py:12", or else its module.
 * @param {import('./tree.js').Tree} tree
 * @param {import('./tree.js').Call} call
 */
export function originOf(tree, call) {
  const { kernel, module, file, line } = sourceOf(tree, call);
  if (file) return line ? `${file}:${line}` : file;
  return kernel ? 'kernel' : module;
}

/**
 * @param {Scene} scene
 * @param {import('./tree.js').Call} call
 */
export function describeCall({ tree, formatWeight }, call) {
  const { root } = tree;
  return /** @type {const} */ (['total', 'self']).map((figure) => {
    const now = `${formatPercent(call[figure], root.total)} (${formatWeight(call[figure])})`;
    if (!tree.compared) return `${figure} ${now}`;
    const before = formatPercent(figure === 'total' ? call.baseTotal : call.baseSelf, root.baseTotal);
    return `${figure} ${before} → ${now}, ${formatChange(changeOf(tree, call, figure))} points`;
  }).join(' · ');
}

/** @param {string} version A build id is cut as a commit's is. */
export function formatVersion(version) {
  return /^[0-9a-f]{16,}$/.test(version) ? version.slice(0, 12) : version;
}

/**
 * "shop", or "before the fix, of shop".
 * @param {import('../types.js').Task} task
 */
export function nameTask(task) {
  return task.name ? `${task.name}, of ${targetOf(task)}` : targetOf(task);
}

/**
 * Whose profile it is: the task's service, or else the processes that are in it.
 * @param {import('../types.js').Profile} profile
 * @param {import('../types.js').Task | undefined} task
 */
export function nameSide({ stacks }, task) {
  const names = [...new Set(stacks.map(({ process }) => process))];
  const processes = `${names.slice(0, NAMED_PROCESSES).join(', ')}${names.length > NAMED_PROCESSES ? ' and others' : ''}`;
  const remarks = [task?.pid && `pid ${task.pid}`, task?.name].filter(Boolean).join(', ');
  return `${task?.service ?? processes}${remarks && ` (${remarks})`}`;
}
