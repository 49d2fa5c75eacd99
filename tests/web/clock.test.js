import assert from 'node:assert/strict';
import { test } from 'node:test';

import { daemonNow, setDaemonClock } from '../../src/web/app/clock.js';

test("the daemon's time is right to a second, whichever way the browser's is off", () => {
  for (const offset of [3600000, -86400000, 0]) {
    const askedAt = Date.now();
    const daemons = askedAt + offset;
    setDaemonClock(new Date(daemons).toUTCString(), askedAt);
    setDaemonClock(null, askedAt);
    const error = daemonNow() - daemons;
    assert.ok(error > -1000 && error <= 1000 + Date.now() - askedAt, `${error} ms off`);
  }
});
