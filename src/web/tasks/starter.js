// Starts tasks so that trying again, after an answer was lost, makes no second one.

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP to another machine. */
function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

/** @param {import('../app/api.js').Api} api */
export function createStarter(api) {
  /** @type {Map<string, string>} The idempotency key of each request that may have made a task. */
  const keys = new Map();

  return {
    /**
     * With the key, a task that exists already is not held against its own retry by the limit.
     * @param {object} request
     * @returns {Promise<{warning?: string}>}
     */
    check: (request) => api.post('/tasks', { ...request, idempotency_key: keys.get(JSON.stringify(request)) }, { dry_run: true }),
    /**
     * @param {object} request
     * @returns {Promise<import('../types.js').Task>}
     */
    async start(request) {
      const text = JSON.stringify(request);
      if (!keys.has(text)) keys.set(text, randomKey());
      const task = await api.post('/tasks', { ...request, idempotency_key: keys.get(text) });
      keys.delete(text);
      return task;
    },
  };
}
