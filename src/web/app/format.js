// Figures in the units that a person reads. An unknown one is a dash.

import { daemonNow } from './clock.js';

const UNKNOWN = '–';
// Made once: a flame graph formats thousands of figures.
const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const GRPC_STATUSES = [
  'OK', 'CANCELLED', 'UNKNOWN', 'INVALID_ARGUMENT', 'DEADLINE_EXCEEDED', 'NOT_FOUND', 'ALREADY_EXISTS', 'PERMISSION_DENIED', 'RESOURCE_EXHAUSTED',
  'FAILED_PRECONDITION', 'ABORTED', 'OUT_OF_RANGE', 'UNIMPLEMENTED', 'INTERNAL', 'UNAVAILABLE', 'DATA_LOSS', 'UNAUTHENTICATED',
];

/** @param {number} value */
function threeDigits(value) {
  return (value >= 100 ? WHOLE : THREE_DIGITS).format(value);
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString('en-US');
}

/**
 * "1 call", "1,200 calls".
 * @param {number} count
 * @param {string} noun
 */
export function formatCounted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {string} code A `grpc_status`. */
export function formatGrpcStatus(code) {
  return code === 'unknown' ? 'not seen' : (GRPC_STATUSES[Number(code)] ?? code);
}

/**
 * What an end is called first: its service, or an address's host name if it has no service of its own.
 * @param {{name: string, service?: string, hostname?: string}} end
 */
export function formatTitle({ name, service = name, hostname }) {
  return service === name ? hostname || name : service;
}

/**
 * "checkout", or "db.example (192.0.2.7:5432)".
 * @param {{name: string, service?: string, hostname?: string, kind?: string, pid?: number | null}} end A node or a sample's party.
 */
export function formatName(end) {
  const title = formatTitle(end);
  return title === end.name || end.kind === 'process' || end.pid ? title : `${title} (${end.name})`;
}

/**
 * An edge's callee goes by the host name that this caller asked for.
 * @param {import('../types.js').Edge} edge
 * @param {import('../types.js').Node} target
 */
export function formatCallee(edge, target) {
  return formatName({ ...target, hostname: edge.hostname });
}

/**
 * `5xx` is the reason for any protocol's error.
 * @param {string} reason
 * @param {string} protocol
 */
export function formatReason(reason, protocol) {
  return reason === '5xx' && !['http1', 'http2'].includes(protocol) ? 'error' : reason;
}

/** @param {number} perSecond */
export function formatRate(perSecond) {
  if (perSecond > 0 && perSecond < 0.01) return '<0.01/s';
  if (perSecond >= 10000) return `${threeDigits(perSecond / 1000)}k/s`;
  return `${threeDigits(Math.round(perSecond * 100) / 100)}/s`;
}

/** @param {number | null | undefined} milliseconds */
export function formatDuration(milliseconds) {
  if (milliseconds === null || milliseconds === undefined) return UNKNOWN;
  return milliseconds >= 1000 ? `${threeDigits(milliseconds / 1000)} s` : `${threeDigits(milliseconds)} ms`;
}

/**
 * A stretch of time, as "40 s" or "1.5 h".
 * @param {number} seconds
 */
export function formatSpan(seconds) {
  if (seconds < 120) return `${threeDigits(seconds)} s`;
  if (seconds < 7200) return `${threeDigits(seconds / 60)} min`;
  return seconds < 172800 ? `${threeDigits(seconds / 3600)} h` : `${threeDigits(seconds / 86400)} days`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; unit++) bytes /= 1000;
  return `${threeDigits(bytes)} ${units[unit]}`;
}

/**
 * Never rounds a part to none or to all.
 * @param {number} part
 * @param {number} whole
 */
export function formatPercent(part, whole) {
  if (!whole) return UNKNOWN;
  const percent = 100 * (part / whole); // in this order, a whole with fractions is still 100
  if (percent > 0 && percent < 0.1) return '<0.1%';
  if (percent > 99.9 && percent < 100) return '>99.9%';
  return `${Number(percent.toFixed(1))}%`;
}

/**
 * Local time, as 2026-12-25T10:00:03.
 * @param {string | number} time RFC 3339 or epoch milliseconds
 */
export function formatLocal(time) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}

/**
 * Local time, with the date unless that is today.
 * @param {string | number} time RFC 3339 or epoch milliseconds
 */
export function formatTime(time) {
  const [day, clock] = formatLocal(time).split('T');
  return formatLocal(daemonNow()).startsWith(day) ? clock : `${day} ${clock}`;
}
