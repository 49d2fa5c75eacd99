// The daemon's clock. The browser's may be off by any amount.

let offsetMs = 0;

/** Epoch milliseconds. Until the daemon has answered, as in a saved page, it is the browser's time. */
export function daemonNow() {
  return Date.now() + offsetMs;
}

/**
 * The header has whole seconds, so it only bounds the offset. One that is within the bounds stays, and time doesn't jitter.
 * @param {string | null} date An answer's Date header.
 * @param {number} askedAt When the request was sent, by the browser's clock.
 */
export function setDaemonClock(date, askedAt) {
  const second = Date.parse(date ?? '');
  if (!Number.isNaN(second)) offsetMs = Math.min(Math.max(offsetMs, second - Date.now()), second + 1000 - askedAt);
}
