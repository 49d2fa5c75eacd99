#ifndef TALKMAP_TASK_RECORDING_ALWAYS_ON_H
#define TALKMAP_TASK_RECORDING_ALWAYS_ON_H

#include <stdint.h>

#include "base/error.h"
#include "profile/event.h"

/* Takes stacks of the busy processes in scope at the start of every period, on a thread of its own, and stores
 * them by service and version. */
struct always_on;
struct roster;
struct store;
struct symbol_cache;

#define ALWAYS_ON_MAX_PROCESSES 64 /* in one recording */

struct always_on_options {
    struct store *store; /* the pointers outlive it */
    struct roster *roster;
    struct symbol_cache *symbols;
    uint64_t every_ns;
    uint64_t for_ns;            /* of each event; they take turns, so together at most `every_ns` */
    unsigned events;            /* beside on-CPU: a bit for each `enum profile_kind` */
    const char *async_profiler; /* the user's library, or NULL */
    bool may_attach;            /* to a JVM */
};

/* The first recording begins within a second. Its thread takes no signal. */
struct always_on *always_on_start(const struct always_on_options *options, struct error *error);
/* Ends a recording at once and stores what it took, so call it before `store_close`. Accepts NULL. */
void always_on_stop(struct always_on *always_on);

/* Totals since the start. */
struct always_on_counters {
    uint64_t rounds;   /* periods, those in which every process was idle too */
    uint64_t profiles; /* stored: one for each service, version and event in a round */
    uint64_t left_out; /* busy processes beyond ALWAYS_ON_MAX_PROCESSES, in each round */
    uint64_t failures; /* recordings that could not be made, and profiles that could not be stored */
};

/* For any thread. Gives zeros for NULL. */
struct always_on_counters always_on_counters(struct always_on *always_on);

#endif
