// Targets and measurements, and how a policy reads as plain sentences.

import { formatCount, formatCounted } from '../app/format.js';

const MAX_NAMED_PIDS = 4;

export const FILE_WARNING = "It comes from a --policy file, whose version returns at the daemon's next start or SIGHUP. To keep this change, make it there too.";

/**
 * `usual` is the measurement that a new target starts with.
 * @type {Record<string, {label: string, purpose: string, usual: string}>}
 */
export const TARGETS = {
  ON_CPU: { label: 'On-CPU profile', purpose: 'Shows which functions use the CPU.', usual: 'PROCESS_CPU' },
  OFF_CPU: { label: 'Off-CPU profile', purpose: 'Shows where threads wait.', usual: 'HTTP_AVG_RESPONSE_TIME' },
  WALL: { label: 'Wall-time profile', purpose: 'Shows where time goes, running or waiting.', usual: 'HTTP_AVG_RESPONSE_TIME' },
  HEAP: { label: 'Heap profile', purpose: 'Shows which functions grow the memory.', usual: 'PROCESS_MEMORY' },
  NETWORK: { label: 'Network task', purpose: 'Samples failing and slow calls.', usual: 'HTTP_ERROR_RATE' },
};

/**
 * `usual` is the threshold that a new checker starts with.
 * @type {Record<string, {label: string, noun: string, unit: string, scale: string, usual: number, hasUris: boolean}>}
 */
export const MEASUREMENTS = {
  PROCESS_CPU: { label: 'Process CPU', noun: 'CPU use', unit: '%', scale: '% of a core', usual: 75, hasUris: false },
  PROCESS_THREAD_COUNT: { label: 'Thread count', noun: 'thread count', unit: '', scale: 'threads', usual: 200, hasUris: false },
  PROCESS_MEMORY: { label: 'Process memory', noun: 'resident memory', unit: ' MiB', scale: 'MiB', usual: 1024, hasUris: false },
  SYSTEM_LOAD: { label: 'System load', noun: 'system load', unit: '', scale: '1-min load', usual: 8, hasUris: false },
  HTTP_ERROR_RATE: { label: 'HTTP error rate', noun: 'HTTP error rate', unit: '%', scale: '% of requests', usual: 20, hasUris: true },
  HTTP_AVG_RESPONSE_TIME: { label: 'HTTP average response time', noun: 'average response time', unit: ' ms', scale: 'ms', usual: 500, hasUris: true },
};

/**
 * "URIs matching “^/pay”", or empty with no filter.
 * @param {import('./types.js').Checker} checker
 */
export function describeFilter({ uriList, uriRegex }) {
  if (uriList?.length) return uriList.map((uri) => `“${uri}”`).join(', ');
  return uriRegex ? `URIs matching “${uriRegex}”` : '';
}

/**
 * @param {number} count
 * @param {number} period
 */
function describeSeconds(count, period) {
  if (count === 1) return 'in any one second';
  if (count === period) return `for ${formatCount(period)} seconds in a row`;
  return `in at least ${formatCount(count)} of the last ${formatCount(period)} seconds`;
}

/**
 * "the HTTP error rate on “/pay” reaches 20% in at least 5 of the last 30 seconds".
 * @param {import('./types.js').Checker} checker
 */
export function describeChecker(checker) {
  const { noun, unit, hasUris } = MEASUREMENTS[checker.type];
  const filter = hasUris ? describeFilter(checker) : '';
  const level = `${formatCount(Number(checker.threshold))}${unit}${checker.type === 'PROCESS_CPU' ? ' of a core' : ''}`;
  return `the ${noun}${filter && ` on ${filter}`} reaches ${level} ${describeSeconds(checker.count, checker.period)}`;
}

/**
 * Why a filter is unlikely to match what was meant; otherwise empty.
 * @param {import('./types.js').Checker} checker
 */
export function describeFilterSlip({ uriList = [], uriRegex = '' }) {
  for (const uri of uriList) {
    if (uri.includes(',')) return `“${uri}” is one path, commas and all: put each URI on a line of its own.`;
    if (/\s/.test(uri)) return `“${uri}” never matches: a path has no spaces.`;
    if (!/^\/[^?#]*$/.test(uri)) return `“${uri}” never matches: give a path that begins with / and has no query.`;
  }
  // With (?x), spaces are only layout.
  if (/\(\?[a-z]*x/i.test(uriRegex) || !/(^|\|)\s|\s($|\|)/.test(uriRegex)) return '';
  return `“${uriRegex}” has a space at an end or beside a |, and a path has no spaces: remove it.`;
}

/**
 * Why a policy that is being edited may never fire; otherwise empty.
 * @param {import('./types.js').Status} status As the daemon gives it for the draft's service.
 */
export function describeAbsence({ processes, reason }) {
  if (processes.length) return '';
  return reason ? `It would not be applied now: ${reason}.` : 'No process of this name is running in scope, so only requests to it are measured.';
}

/**
 * What the daemon accepts but the user may not expect; otherwise empty.
 * @param {string} targetType
 * @param {import('./types.js').Checker} checker
 */
export function describeSurprise(targetType, checker) {
  if (MEASUREMENTS[checker.type].hasUris) return describeFilterSlip(checker);
  if (describeFilter(checker)) return 'Its URI filter has no effect: only HTTP measurements use one.';
  return targetType === 'NETWORK' ? 'Fired by this, the task keeps only a map. An HTTP measurement also samples calls.' : '';
}

/**
 * "HTTP error rate was 62.5%".
 * @param {import('./types.js').Trigger} trigger
 */
export function describeTrigger({ monitor, value }) {
  const { noun, unit } = MEASUREMENTS[monitor];
  return `${noun} was ${formatCount(Number(value.toFixed(1)))}${unit}`;
}

/**
 * One entry for each name: "nginx (pids 7, 8)".
 * @param {{pid: number, name: string}[]} processes
 */
export function describeProcesses(processes) {
  /** @type {Map<string, number[]>} */
  const byName = new Map();
  for (const { pid, name } of processes) byName.set(name, [...(byName.get(name) ?? []), pid]);
  return [...byName].map(([name, pids]) => {
    const rest = pids.length > MAX_NAMED_PIDS ? ` and ${pids.length - MAX_NAMED_PIDS} more` : '';
    return `${name} (${pids.length === 1 ? 'pid' : 'pids'} ${pids.slice(0, MAX_NAMED_PIDS).join(', ')}${rest})`;
  });
}

/** @param {number} count */
export function describeTimes(count) {
  return count === 1 ? 'once' : formatCounted(count, 'time');
}

/** @param {string} service */
export function describeService(service) {
  return service === '*' ? 'Every process (*)' : service;
}

/** @param {string} text */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
