#ifndef TALKMAP_GRAPH_TROUBLE_H
#define TALKMAP_GRAPH_TROUBLE_H

#include "talkmap/snapshot.h"

/* The one definition of a failing edge. */

enum trouble_kind {
    TROUBLE_ERRORS,
    TROUBLE_UNANSWERED,
    TROUBLE_FAILED_CONNECTS,
    TROUBLE_ABANDONED,
    TROUBLE_REFUSED_LOGINS,
    TROUBLE_SLOW_CONNECTS,
    TROUBLE_WAITING,
    TROUBLE_KINDS,
};

struct trouble {
    enum trouble_kind kind;
    const char *name; /* of the edge's field that counts it */
    uint64_t count;
};

/* Lists why an edge is failing, in the order of its `trouble`, and returns how many reasons there are. */
size_t trouble_list(const struct edge_totals *totals, struct trouble troubles[TROUBLE_KINDS]);
/* The sum of those counts: 0 if the edge is healthy. */
uint64_t trouble_count(const struct edge_totals *totals);
/* What that sum is a share of, and never less: requests and logins, or connections where none was read, and failed
 * connects. */
uint64_t trouble_attempts(const struct edge_totals *totals);

/* Whether it is failing, and not only by passing failures on. False unless calls were linked. */
static inline bool trouble_begins_here(const struct edge_totals *totals)
{
    return totals->failures_begun && trouble_count(totals);
}

#endif
