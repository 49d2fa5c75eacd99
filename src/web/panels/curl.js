// A sample's request as a command for a POSIX shell. All of a sample is untrusted: no part of it may run, expand,
// reach the terminal as a control byte, or become an option or a file name to curl.

import { bodyBytes } from './body.js';

/** @typedef {import('../types.js').Sample} Sample */

const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}]/u;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const AUTHORITY = /^(?:[\w.-]+|\[[\da-f:.]+\])(?::\d+)?$/i;
// The kept body is whole and decoded, so curl must frame it afresh.
const FRAMING_HEADERS = ['content-length', 'transfer-encoding', 'content-encoding'];
// Linux refuses an argument of 128 KiB; the shell's own printf has no such limit.
const MAX_ARGUMENT_BYTES = 65536;

/**
 * A printf command that writes these bytes.
 * @param {Uint8Array} bytes
 */
function printfOf(bytes) {
  const format = Array.from(bytes, (byte, index) => {
    const character = String.fromCharCode(byte);
    const plain = byte >= 0x20 && byte < 0x7f && !"%\\'".includes(character) && (index > 0 || character !== '-');
    return plain ? character : `\\${byte.toString(8).padStart(3, '0')}`;
  });
  return `printf '${format.join('')}'`;
}

/**
 * One word of the shell. Line breaks and NUL can't be part of an HTTP head, and become spaces.
 * @param {string} text
 */
function shellWord(text) {
  const line = text.replace(/[\r\n\0]/g, ' ');
  return UNPRINTABLE.test(line) ? `"$(${printfOf(new TextEncoder().encode(line))})"` : `'${line.replaceAll("'", "'\\''")}'`;
}

/**
 * @param {Sample} sample
 * @param {string} origin
 */
function targetOptions(sample, origin) {
  const target = (sample.uri ?? '/').replace(/[\p{Cc} #]/gu, encodeURIComponent);
  if (target.startsWith('/')) return [shellWord(origin + target)];
  return /^https?:\/\//i.test(target) ? [shellWord(target)] : [shellWord(`${origin}/`), `--request-target ${shellWord(target)}`];
}

/**
 * @param {import('../types.js').Message} request
 * @param {string} authority
 */
function headerOptions(request, authority) {
  return request.headers.flatMap(([name, value]) => {
    const lower = name.toLowerCase();
    if (!HEADER_NAME.test(name) || FRAMING_HEADERS.includes(lower) || (lower === 'host' && value === authority)) return [];
    const recoded = lower === 'content-type' && request.encoding === 'utf-8' && /[^\0-~]/.test(request.body);
    const sent = recoded ? value.replace(/charset=(?!"?utf-8)[^;]*/i, 'charset=utf-8') : value;
    const option = `-H ${shellWord(sent.trim() ? `${name}: ${sent}` : `${name};`)}`;
    return lower === 'accept-encoding' ? [`${option} --compressed`] : [option];
  });
}

/**
 * Only HTTP calls have a URI. gRPC goes by its name, since an unanswered call has no `grpc_status`.
 * @param {Sample} sample
 */
export function canReplay(sample) {
  return sample.uri !== null && sample.protocol !== 'grpc';
}

/**
 * @param {Sample} sample
 * @param {import('../types.js').Edge | undefined} edge It gives an older sample's scheme, and its port or path.
 */
export function curlCommand(sample, edge) {
  const request = sample.request ?? { headers: [], body: '', encoding: 'utf-8', truncated: false };
  const header = (/** @type {string} */ wanted) => request.headers.find(([name]) => name.toLowerCase() === wanted)?.[1];
  const address = sample.target.pid === null && /:\d+$/.test(sample.target.name) ? sample.target.name : undefined;
  const { port, path } = sample.port || sample.path ? sample : (edge ?? {});
  const local = port ? `localhost:${port}` : 'localhost';
  const authority = [header('host'), header(':authority'), address].find((text) => text && AUTHORITY.test(text)) ?? local;
  const bytes = bodyBytes(request);
  const piped = request.encoding === 'base64' || UNPRINTABLE.test(request.body) || bytes.length > MAX_ARGUMENT_BYTES;
  const tls = sample.tls ?? edge?.tls;
  const [url, ...target] = targetOptions(sample, `${tls ? 'https' : 'http'}://${authority}`);
  const method = sample.method === 'HEAD' && !bytes.length ? '--head' : `-X ${shellWord(sample.method || 'GET')}`;
  const lines = [`curl --globoff --path-as-is ${method} ${url}`, ...target, ...headerOptions(request, authority)];
  if (sample.protocol === 'http2') lines.push(tls ? '--http2' : '--http2-prior-knowledge');
  if (path) lines.push(path.startsWith('@') ? `--abstract-unix-socket ${shellWord(path.slice(1))}` : `--unix-socket ${shellWord(path)}`);
  if (bytes.length) {
    if (header('content-type') === undefined) lines.push("-H 'Content-Type:'");
    lines.push(piped ? '--data-binary @-' : `--data-raw ${shellWord(request.body)}`);
  }
  return `${piped && bytes.length ? `${printfOf(bytes)} | ` : ''}${lines.join(' \\\n  ')}`;
}
