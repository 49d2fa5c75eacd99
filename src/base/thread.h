#ifndef TALKMAP_BASE_THREAD_H
#define TALKMAP_BASE_THREAD_H

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

/* Starts a thread that takes no signal. `name` is for the error. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument, struct error *error);

/* Each thread that `thread_start` starts from now on calls `step` before its work. */
void thread_set_first_step(void (*step)(void));

/* Waits on a condition with its lock held. False once the deadline, on CLOCK_MONOTONIC, has passed. */
bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);

#endif
