// Requests to the daemon. The token travels only in the Authorization header.

import { setDaemonClock } from './clock.js';

const TIMEOUT_MS = 20000;

/** A refusal by the daemon, with its own words as the message. `status` is 0 if nothing answered. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @typedef {Record<string, string | number | boolean | null | undefined>} Query Null and undefined are left out.
 * @typedef {object} Api Paths are those under /api/v1, such as "/tasks". Every call rejects with an ApiError.
 * @property {(path: string, query?: Query) => Promise<any>} get
 * @property {(path: string, query?: Query) => Promise<string>} getText
 * @property {(path: string, query?: Query) => Promise<Blob>} getFile
 * @property {(path: string, body?: unknown, query?: Query) => Promise<any>} post
 * @property {(path: string, body: unknown, query?: Query) => Promise<any>} put
 * @property {(path: string) => Promise<any>} delete
 */

/** @param {ArrayBuffer} content */
function decode(content) {
  return new TextDecoder().decode(content);
}

/**
 * @param {number} status
 * @param {string} text
 */
function refusal(status, text) {
  try {
    return new ApiError(status, JSON.parse(text).error ?? `HTTP ${status}`);
  } catch {
    return new ApiError(status, `HTTP ${status}`);
  }
}

/**
 * @param {() => string} token Asked at each request.
 * @returns {Api}
 */
export function createApi(token) {
  /**
   * @param {string} method
   * @param {string} path
   * @param {Query} [query]
   * @param {unknown} [body]
   */
  async function request(method, path, query = {}, body = undefined) {
    // Relative, so that the page also works under a proxy's prefix.
    const url = new URL(`api/v1${path}`, document.baseURI);
    for (const [name, value] of Object.entries(query)) {
      if (value !== null && value !== undefined) url.searchParams.set(name, String(value));
    }
    const askedAt = Date.now();
    let response, content;
    try {
      response = await fetch(url, {
        method,
        headers: { Authorization: `Bearer ${token()}`, ...(body === undefined ? {} : { 'Content-Type': 'application/json' }) },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      setDaemonClock(response.headers.get('Date'), askedAt);
      content = await response.arrayBuffer();
    } catch {
      throw new ApiError(0, "the daemon can't be reached");
    }
    if (!response.ok) throw refusal(response.status, decode(content));
    return content;
  }

  return {
    get: async (path, query) => JSON.parse(decode(await request('GET', path, query))),
    getText: async (path, query) => decode(await request('GET', path, query)),
    getFile: async (path, query) => new Blob([await request('GET', path, query)], { type: 'application/octet-stream' }),
    post: async (path, body, query) => JSON.parse(decode(await request('POST', path, query, body))),
    put: async (path, body, query) => JSON.parse(decode(await request('PUT', path, query, body))),
    delete: async (path) => JSON.parse(decode(await request('DELETE', path))),
  };
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Whether the daemon, or a proxy in its place, failed in a way that may pass.
 * @param {unknown} error
 */
export function isAway(error) {
  return error instanceof ApiError && [0, 502, 503, 504].includes(error.status);
}
