// The events that profiles weigh, and which types of task have a choice of them.

/** @type {Record<string, string | undefined>} */
const LABELS = {
  CPU: 'CPU', OFF_CPU: 'Off-CPU', WALL: 'Wall time', HEAP: 'Heap', ALLOC: 'Allocations', ALLOCS: 'Allocations', LOCK: 'Locks',
  CTIMER: 'CPU by ctimer', ITIMER: 'CPU by itimer', BLOCK: 'Blocking', MUTEX: 'Mutexes', GOROUTINE: 'Goroutines', THREADCREATE: 'Threads created',
};
const GO_SNAPSHOTS = ['HEAP', 'ALLOCS', 'GOROUTINE', 'THREADCREATE'];

/** @type {Record<string, string[] | undefined>} */
export const EVENTS = {
  PPROF: ['CPU', 'HEAP', 'ALLOCS', 'GOROUTINE', 'BLOCK', 'MUTEX', 'THREADCREATE'],
  ASYNC_PROFILER: ['CPU', 'ALLOC', 'LOCK', 'WALL', 'CTIMER', 'ITIMER'],
};

/** @param {string} event */
export function eventLabel(event) {
  return LABELS[event] ?? event;
}

/**
 * Whether it is read at once, and takes no duration.
 * @param {string} type
 * @param {string[]} events
 */
export function isSnapshot(type, events) {
  return type === 'PPROF' && GO_SNAPSHOTS.includes(events[0]);
}

/**
 * The members that name them in a request.
 * @param {string} type
 * @param {string[]} events
 */
export function eventMembers(type, events) {
  if (type === 'PPROF') return { event: events[0] };
  return type === 'ASYNC_PROFILER' ? { events } : {};
}
