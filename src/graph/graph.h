#ifndef TALKMAP_GRAPH_GRAPH_H
#define TALKMAP_GRAPH_GRAPH_H

#include "talkmap/counters.h"
#include "talkmap/sample.h"

#define GRAPH_MAX_ENDPOINT_NAME 200 /* bytes; a longer one is cut */

/* The nodes and edges of the current window. For one thread. */
struct graph;
struct graph_edge;
struct call_out;
struct snapshot;

struct graph_options {
    bool per_pid;
    bool links_calls;          /* endpoints get `graph_add_call_out` */
    struct counters *counters; /* outlives the graph */
};

/* NULL if memory ran out. */
struct graph *graph_create(const struct graph_options *options);
/* Accepts NULL. */
void graph_destroy(struct graph *graph);

/* Finds or makes the edge of a conversation, which it borrows. Never NULL: past a cap it gives an edge between
 * nodes named `other`. The edge stays valid until it is released. An edge to which nothing was added is not shown. */
struct graph_edge *graph_hold_edge(struct graph *graph, const struct conversation *conversation);
/* One more hold of the same edge. */
struct graph_edge *graph_hold_again(struct graph *graph, const struct graph_edge *edge);
void graph_release_edge(struct graph *graph, struct graph_edge *edge);
/* The user's names have changed since it was held, so its conversation may now have another edge. */
bool graph_edge_is_outdated(const struct graph_edge *edge);

/* Fills the edge's id and its nodes' names, which last while the edge is held and no host is named. */
void graph_describe_edge(const struct graph_edge *edge, struct call_site *site);

void graph_add_call(struct graph *graph, struct graph_edge *edge, const struct call *call);
/* For an endpoint whose request was added. If its window has ended since, and this one lacks it, nothing is counted. */
void graph_add_call_out(struct graph *graph, struct graph_edge *edge, struct slice endpoint,
                        const struct call_out *out);
void graph_add_failure(struct graph_edge *edge, bool passed_on);
void graph_add_traffic(struct graph *graph, struct graph_edge *edge, const struct traffic *traffic);

/* Notes the name that a DNS answer or a TLS hello gives an IP address. The latest is its nodes' `hostname`, and an edge
 * that is held from now on takes the latest of its own caller. `caller` may be NULL. The name is untrusted. The port
 * counts only on 127.0.0.1 and ::1, which get no name without one. */
void graph_name_host(struct graph *graph, const struct party *caller, const struct address *address, struct slice name);

/* Copies the figures, with the counters, into a snapshot of the given window that the caller frees.
 * `backend` is `ebpf`, `pcap` or `file`. NULL if memory ran out. */
struct snapshot *graph_snapshot(struct graph *graph, const char *backend, uint64_t start_ns, uint64_t end_ns);

/* Begins a new window: zeroes every figure but `open_connections` and `waiting`, and frees what nothing holds. */
void graph_reset(struct graph *graph);

#endif
