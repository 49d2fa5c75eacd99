#ifndef TALKMAP_DAEMON_STATUS_H
#define TALKMAP_DAEMON_STATUS_H

#include "server/server.h"

/* What the daemon tells the API about itself. Nothing in it changes once the server has started. */
struct status {
    struct store *store;
    struct tasks *tasks;
    struct exporter *exporter; /* may be NULL */
    struct metrics *metrics;
    struct reload *reload;
    struct policy_loader *policy_loader;
    struct symbol_cache *symbols;
    struct always_on *always_on; /* NULL, with a period of 0, unless it was asked for */
    uint64_t profile_every_ns;
    uint64_t file_start_ns; /* the whole of a capture file; both 0 in a live run */
    uint64_t file_end_ns;
};

/* `status` outlives the server. */
struct server_backend status_backend(struct status *status);

#endif
