#ifndef TALKMAP_SERVER_HTTP_BACKEND_H
#define TALKMAP_SERVER_HTTP_BACKEND_H

#include <stdbool.h>
#include <stdio.h>

#include "talkmap/counters.h"

/* What the routes ask. All of it outlives the server, and the function is called from several threads at once. */
struct server_backend {
    struct store *store;
    struct tasks *tasks;
    struct policies *policies;
    uint64_t profile_every_ns; /* 0 if no always-on profiles are being taken */
    uint64_t file_start_ns;    /* the whole of a capture file; both 0 in a live run */
    uint64_t file_end_ns;
    void *context;
    /* The whole of /metrics. `refusals` are the server's own limits since its start, to be shown with the others.
     * It only writes to memory, so it may hold a lock. False if memory ran out. */
    bool (*write_metrics)(void *context, FILE *stream, const struct counters *refusals);
};

#endif
