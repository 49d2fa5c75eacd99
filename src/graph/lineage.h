#ifndef TALKMAP_GRAPH_LINEAGE_H
#define TALKMAP_GRAPH_LINEAGE_H

#include <stdint.h>

#include "talkmap/slice.h"

/* Remembers which endpoint of a merge holds the calls of each that was added. That can't be told from their names: one
 * may be folded into a pattern or into `other`, and later regain its place. Statements count as endpoints here. */
struct lineage {
    uint64_t *marks; /* where to note the next added endpoint's mark */
    uint64_t *fates; /* by serial: that of its heir, or after `lineage_settle` its key */
    size_t capacity;
    bool failed; /* memory ran out */
};

struct endpoint;
struct graph;

/* Names an endpoint of a snapshot or of a merge. */
uint64_t lineage_key(const char *edge_id, bool statement, struct slice name);
/* The key of the endpoint that holds a mark's calls, once `merge_settle` has succeeded. */
uint64_t lineage_find(const struct lineage *lineage, uint64_t mark);
void lineage_release(struct lineage *lineage);

/* For the graph's files. The first two do nothing in a graph that has no lineage. */
void lineage_note_added(struct graph *graph, struct endpoint *holder);
void lineage_note_folded(struct graph *graph, struct endpoint *endpoint, struct endpoint *heir);
void lineage_settle(struct graph *graph);

#endif
