#ifndef TALKMAP_STORE_HISTORY_SERIES_H
#define TALKMAP_STORE_HISTORY_SERIES_H

#include "talkmap/snapshot.h"

#define STORE_MAX_POINTS 4000

struct series_point {
    uint64_t time_ns; /* its start */
    uint64_t watched_ns;
    struct edge_totals totals; /* but for `open_connections`, which is 0 */
    struct latency latency;
    struct latency connect_latency;
};

struct series_query {
    const char *edge_id;
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t step_ns; /* 0 chooses one that gives at most 300 points */
    /* Called for every step, oldest first, empty ones too. It borrows the point, and must not call the store. */
    void (*on_point)(void *listener, const struct series_point *point);
    void *listener;
    /* If not NULL, only this endpoint or else statement, as the window's topology names it. The points then have
     * calls, errors and latency alone. */
    const char *endpoint;
    bool only_statement;
};

/* What a series really covers. The step is raised to a multiple of the coarsest stored step in the window, and as far
 * as STORE_MAX_POINTS needs. The first point begins with the window, and the last may be cut by it. */
struct series_window {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t watched_ns;
    uint64_t step_ns;
    bool edge_known; /* the store holds something of this edge, in this window or another */
    /* The window's topology has it, or it was called only at other times. Otherwise no point is given. */
    bool endpoint_known;
};

#endif
