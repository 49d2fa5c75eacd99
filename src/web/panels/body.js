// Captured text and bodies, made readable without changing what they say.

import { element } from '../app/dom.js';
import { formatBytes } from '../app/format.js';

const MAX_INDENT = 32;
const MAX_DUMPED_BYTES = 4096;
const MAX_MARKS = 2000;
const JSON_TOKEN = /"[^"\\]*(?:\\[^][^"\\]*)*["\\]?|[{}[\],:]|[^ \t\r\n{}[\],:"]+/g;
const JSON_VALUE = /^(?:"|(?:true|false|null|-?\d[\d.eE+-]*)$)/;
const MARKED = /(REDACTED|(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}])/u;

/**
 * Only white space between tokens changes, so numbers, escapes and repeated keys stay as they were sent.
 * @param {string} text
 * @param {boolean} cut Whether its end may be missing.
 * @returns {string} The text itself if it is not JSON.
 */
export function indentJson(text, cut) {
  if (!/^\s*[{[]/.test(text)) return text;
  const tokens = text.match(JSON_TOKEN) ?? [];
  let depth = 0;
  let indented = '';
  for (const [index, token] of tokens.entries()) {
    const previous = tokens[index - 1] ?? '';
    const opened = previous === '{' || previous === '[';
    const closes = token === '}' || token === ']';
    const follows = closes || token === ',' || token === ':';
    const known = follows || token === '{' || token === '[' || JSON_VALUE.test(token) || (cut && index === tokens.length - 1);
    if (!known || (index && (!depth || !(follows || opened || previous === ',' || previous === ':')))) return text;
    if (closes) depth--;
    if (opened !== closes || previous === ',') indented += `\n${'  '.repeat(Math.min(depth, MAX_INDENT))}`;
    indented += token === ':' ? ': ' : token;
    if (token === '{' || token === '[') depth++;
  }
  return depth && !cut ? text : indented;
}

/**
 * Text with its redactions marked, and its control characters shown as escapes.
 * @param {string} text
 */
export function marked(text) {
  return text.split(MARKED).reduce((parts, part, index) => {
    const redaction = part === 'REDACTED';
    const shown = index % 2 && !redaction ? `\\u${part.charCodeAt(0).toString(16).padStart(4, '0')}` : part;
    if (index > 2 * MAX_MARKS) parts[parts.length - 1] += shown;
    else if (index % 2 === 0) parts.push(shown);
    else if (redaction) parts.push(element('mark', { title: 'A secret, redacted before it was stored' }, shown));
    else parts.push(element('mark', { class: 'control', title: 'A control character' }, shown));
    return parts;
  }, /** @type {(string | Element)[]} */ ([]));
}

/** @param {import('../types.js').Message} message */
export function bodyBytes({ body, encoding }) {
  return encoding === 'base64' ? Uint8Array.from(atob(body), (byte) => byte.charCodeAt(0)) : new TextEncoder().encode(body);
}

/** @param {Uint8Array} bytes */
function hexDump(bytes) {
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += 8) {
    const row = [...bytes.subarray(offset, offset + 8)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    const letters = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '.')).join('');
    lines.push(`${offset.toString(16).padStart(4, '0')}  ${hex.padEnd(23)}  ${letters}`);
  }
  return lines.join('\n');
}

/**
 * @param {import('../types.js').Message} message
 * @param {string} side "Request" or "Response"
 */
export function bodyView(message, side) {
  const bytes = bodyBytes(message);
  const binary = message.encoding === 'base64';
  const content = binary ? [hexDump(bytes.subarray(0, MAX_DUMPED_BYTES))] : marked(indentJson(message.body, message.truncated));
  const partly = bytes.length > MAX_DUMPED_BYTES ? ' Only its start is shown; the HAR has the rest.' : '';
  return [
    binary && element('p', { class: 'muted' }, `Binary body of ${formatBytes(bytes.length)}, in hexadecimal.${partly}`),
    bytes.length > 0 && element('pre', { tabindex: 0, role: 'group', 'aria-label': `${side} body` }, ...content),
    !bytes.length && !message.truncated && element('p', { class: 'muted' }, 'No body.'),
    message.truncated && element('p', { class: 'warning' }, `✂ Truncated: the body is cut after ${formatBytes(bytes.length)}.`),
  ];
}
