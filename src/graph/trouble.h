#ifndef TALKMAP_GRAPH_TROUBLE_H
#define TALKMAP_GRAPH_TROUBLE_H

#include "talkmap/snapshot.h"

/* The one definition of a failing edge. */

#define TROUBLE_KINDS 7

struct trouble {
    const char *name; /* of the edge's field that counts it */
    uint64_t count;
};

/* Lists why an edge is failing, in the order of its `trouble`, and returns how many reasons there are. */
size_t trouble_list(const struct edge_totals *totals, struct trouble troubles[TROUBLE_KINDS]);
/* The sum of those counts: 0 if the edge is healthy. */
uint64_t trouble_count(const struct edge_totals *totals);

#endif
