#ifndef TALKMAP_GRAPH_MERGE_H
#define TALKMAP_GRAPH_MERGE_H

#include "talkmap/snapshot.h"

/* The sum of snapshots, added oldest first. Figures, counters and watched time add up, pids and unseen things are
 * joined, and the last snapshot gives `open_connections`, `waiting` and the backend. The latest `service`, `hostname`,
 * `tls_unread` and `login_error` hold. So do the graph's caps: what lies past one folds into `other` and counts under
 * the graph's name for it. For one thread. */
struct merge;
struct lineage;

/* NULL if memory ran out. */
struct merge *merge_create(void);
/* Accepts NULL. */
void merge_destroy(struct merge *merge);

/* Borrows the snapshot, whose counters must be those of its own window. False if memory ran out: the sum then lacks
 * a part of it. */
bool merge_add(struct merge *merge, const struct snapshot *snapshot);
/* Also gives, for each of the snapshot's edges, the id of the sum's edge that took it. The merge owns these. */
bool merge_add_placed(struct merge *merge, const struct snapshot *snapshot, const char **places);

/* Fills a zeroed `lineage` from the first snapshot on. Before each, point its `marks` at room for all that snapshot's
 * endpoints and statements: they are written edge by edge, the endpoints first. */
void merge_trace(struct merge *merge, struct lineage *lineage);
/* Ends a traced merge, folding its endpoints as `merge_snapshot` would. False if memory ran out. */
bool merge_settle(struct merge *merge);

#define NODE_FILTER_NAME_SIZE 256

/* Selects the node that has this pid, or else the nodes of this name or service. Zeroed, it selects all. */
struct node_filter {
    char name[NODE_FILTER_NAME_SIZE];
    uint32_t pid;
};

/* As `merge_add`, for only the edges that have a selected node at either end. `filter` may be NULL. */
bool merge_add_filtered(struct merge *merge, const struct snapshot *snapshot, const struct node_filter *filter);

/* The sum so far, from the earliest start to the latest end (both 0 if nothing was added). The caller frees it, and
 * may go on adding. NULL if memory ran out. */
struct snapshot *merge_snapshot(struct merge *merge);

/* Adds all but `open_connections` and `waiting`. */
void merge_totals(struct edge_totals *sum, const struct edge_totals *added);

#endif
