// Why an action failed, kept for as long as that is true: a refusal stays, and "can't be reached" goes when the daemon is back.

import { causeOf, isAway } from './api.js';

export function createSetback() {
  let cause = '';
  let wasAway = false;
  return {
    /** Empty if nothing failed. */
    cause: () => cause,
    /** @param {unknown} [error] None clears it. */
    set(error) {
      cause = error ? causeOf(error) : '';
      wasAway = isAway(error);
    },
    /** @param {boolean} answered Whether the daemon answered a refresh. */
    follow(answered) {
      if (answered && wasAway) cause = '';
      // A daemon that is stopping answers with an error of its own.
      wasAway = !answered;
    },
  };
}
