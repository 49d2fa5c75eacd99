#ifndef TALKMAP_CLI_STOP_H
#define TALKMAP_CLI_STOP_H

#include "base/error.h"

/* Turns SIGINT and SIGTERM into a request to stop, which interrupts no system call. Another signal, a second or more
 * after the first, ends the process at once with exit status 1: the way out when the output's reader has stalled. */
struct stop;

/* Blocks both signals for good. Call it before starting any thread, so that all of them inherit that. */
struct stop *stop_create(struct error *error);
/* Accepts NULL. */
void stop_destroy(struct stop *stop);

/* Becomes readable at the first signal, and stays so. */
int stop_descriptor(const struct stop *stop);

#endif
