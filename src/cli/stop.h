#ifndef TALKMAP_CLI_STOP_H
#define TALKMAP_CLI_STOP_H

#include <signal.h>
#include <stdatomic.h>

#include "base/thread.h"

/* Turns SIGINT and SIGTERM into a request to stop, which interrupts no system call. Another signal, a second or more
 * after the first, ends the process at once with exit status 1: the way out when the output's reader has stalled.
 * Starts zeroed and must not move. */
struct stop {
    int descriptor; /* becomes readable at the first signal, and stays so; the rest is private */
    sigset_t signals;
    pthread_t thread;
    bool started;
    atomic_bool closing;
};

/* Blocks both signals for good. Call it before starting any thread, so that all of them inherit that. */
bool stop_open(struct stop *stop, struct error *error);
/* Accepts a stop that is zeroed or failed to open. */
void stop_close(struct stop *stop);

#endif
