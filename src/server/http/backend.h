#ifndef TALKMAP_SERVER_HTTP_BACKEND_H
#define TALKMAP_SERVER_HTTP_BACKEND_H

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "talkmap/counters.h"

struct policies;
struct store;
struct tasks;

/* What the routes ask. All of it outlives the server, and the functions are called from several threads at once. */
struct server_backend {
    struct store *store;
    struct tasks *tasks;
    struct policies *policies;
    uint64_t profile_every_ns; /* 0 if no always-on profiles are being taken */
    void *context;
    /* The window of a query that names none: the last five minutes up to the last whole second, or a whole capture
     * file. Its end is also "now" for a query that gives only `from`. */
    void (*default_window)(void *context, uint64_t *from_ns, uint64_t *to_ns);
    /* False with the cause, which anybody may read: it holds no path and nothing captured. */
    bool (*is_healthy)(void *context, struct error *cause);
    /* The whole of /metrics. `refusals` are the server's own limits since its start, to be shown with the others.
     * It only writes to memory, so it may hold a lock. False if memory ran out. */
    bool (*write_metrics)(void *context, FILE *stream, const struct counters *refusals);
};

#endif
