// What the map says about a node or an edge, and how strongly it draws it.

import { formatBytes, formatCallee, formatDuration, formatName, formatPercent, formatRate } from '../app/format.js';
import { countTrouble } from '../app/trouble.js';

/** @typedef {import('../types.js').Edge} Edge */
/** @typedef {import('../types.js').Node} Node */

/** Tried in turn until a name fits its hexagon. */
const NAME_SIZES = [[16, 1], [14, 1], [16, 2], [14, 2], [12.5, 3], [11, 4]].map(([size, lines]) => ({ size, lines }));
const NAME_WIDTH = 97;
const NAME_CHARACTERS = 300;

/** A character's width in ems, a little more than common sans-serif fonts give it. @param {string} character */
function widthOf(character) {
  if (/[ijlft.,:;'|!/ ()[\]-]/.test(character)) return 0.37;
  if (/[mwMW@%]/.test(character)) return 0.98;
  if (/[A-Z<>=&#+~^]/.test(character)) return 0.78;
  if (/[rscz]/.test(character)) return 0.52;
  return character < '\u0530' ? 0.63 : 1.2;
}

/** @param {string} text */
function textWidth(text) {
  return [...text].reduce((sum, character) => sum + widthOf(character), 0);
}

/** Fills lines with whole parts. @param {string[]} parts @param {number} ems @returns {string[]} */
function fillLines(parts, ems) {
  const lines = [''];
  for (const part of parts) {
    if (lines[lines.length - 1] && textWidth(lines[lines.length - 1] + part) > ems) lines.push(part);
    else lines[lines.length - 1] += part;
  }
  return lines;
}

/**
 * Breaks a name into lines for a hexagon, after punctuation where it can. The lines and `rest`, joined, are the name.
 * @param {string} name @returns {{size: number, lines: string[], rest: string}}
 */
export function wrapName(name) {
  const start = [...name].slice(0, NAME_CHARACTERS).join('');
  const words = start.split(/(?<=[-_/ ])|(?=[.:][a-z])|(?=:\d+$)/i);
  for (const { size, lines: most } of NAME_SIZES) {
    const lines = fillLines(words, NAME_WIDTH / size);
    if (lines.length <= most && lines.every((line) => textWidth(line) * size <= NAME_WIDTH)) return { size, lines, rest: '' };
  }
  const { size, lines: most } = NAME_SIZES[NAME_SIZES.length - 1];
  const ems = NAME_WIDTH / size - 1;
  const lines = fillLines(words.flatMap((word) => (textWidth(word) > ems ? word.split(/(?<=[.:])/) : [word]))
    .flatMap((word) => (textWidth(word) > ems ? [...word] : [word])), ems).slice(0, most);
  return { size, lines, rest: name.slice(lines.join('').length) };
}

/** @param {string} text @param {number} most Characters. */
export function shorten(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join('')}…` : text;
}

/** An edge's width. The scale is fixed, so that a width means the same at every refresh. @param {number} perSecond */
export function widthForRate(perSecond) {
  return Number(Math.min(9, 1.25 + 1.7 * Math.log10(1 + perSecond)).toFixed(1));
}

/** @param {Edge} edge @param {Node} source @param {Node} target @returns {{title: string, detail: string}} */
export function describeEdge(edge, source, target) {
  const facts = [
    `${edge.protocol === 'unknown' ? edge.transport : edge.protocol} on ${edge.path ?? edge.port ?? 'an unnamed socket'}`,
    edge.calls > 0 ? formatRate(edge.calls_per_second) : formatBytes(edge.request_bytes + edge.response_bytes),
    edge.latency_ms && `p99 ${formatDuration(edge.latency_ms.p99)}`,
    edge.trouble.length > 0 && 'failing',
    ...edge.trouble.map((kind) => countTrouble(edge, kind) + (kind === 'errors' ? ` (${formatPercent(edge.errors, edge.calls)})` : '')),
    edge.errors_may_be_missing && 'errors may be missing',
  ];
  return { title: `${formatName(source)} → ${formatCallee(edge, target)}`, detail: facts.filter(Boolean).join(', ') };
}

/** @param {Node} node @param {boolean} failing Calls to it fail. @returns {{title: string, detail: string}} */
export function describeNode(node, failing) {
  const kind = node.kind === 'process' ? 'process' : 'outside address';
  const facts = [kind, node.service !== node.name && node.name, node.hostname, node.unit, node.container, failing && 'calls to it fail'];
  return { title: node.service, detail: facts.filter(Boolean).join(', ') };
}

/**
 * The nodes as the map names them: an address has a host name only if all its callers know it by that one.
 * @param {import('../types.js').Topology} topology
 * @returns {Node[]}
 */
export function withAgreedHostnames({ nodes, edges }) {
  /** @type {Map<string, string | undefined>} */
  const agreed = new Map();
  for (const { target, hostname } of edges) agreed.set(target, !agreed.has(target) || agreed.get(target) === hostname ? hostname : undefined);
  return nodes.map((node) => (agreed.has(node.id) ? { ...node, hostname: agreed.get(node.id) } : node));
}

/** @param {Node} node @param {string} query In lower case. */
function nodeMatches(node, query) {
  const texts = [node.service, node.name, node.hostname, node.unit, node.container, node.user];
  return texts.some((text) => text?.toLowerCase().includes(query)) || (node.pids ?? []).some((pid) => String(pid) === query);
}

/**
 * The ids of what a search finds. An edge is found by either end, or by its protocol, port or host name.
 * @param {Pick<import('../types.js').Topology, 'nodes' | 'edges'>} graph @param {string} text
 */
export function findMatches(graph, text) {
  const query = text.trim().toLowerCase();
  const nodes = new Set(graph.nodes.filter((node) => nodeMatches(node, query)).map((node) => node.id));
  const isFound = (/** @type {Edge} */ edge) => nodes.has(edge.source) || nodes.has(edge.target) ||
    `${edge.protocol}${edge.tls ? ' over TLS' : ''} ${edge.transport} ${edge.path ?? edge.port} ${edge.hostname ?? ''}`.toLowerCase().includes(query);
  return { nodes, edges: new Set(graph.edges.filter(isFound).map((edge) => edge.id)) };
}
