#ifndef TALKMAP_OUTPUT_DIFF_TOPOLOGY_H
#define TALKMAP_OUTPUT_DIFF_TOPOLOGY_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "talkmap/snapshot.h"

enum diff_side_name {
    DIFF_OLD,
    DIFF_NEW,
    DIFF_SIDES,
};

enum diff_latency {
    DIFF_MEAN,
    DIFF_P50,
    DIFF_P95,
    DIFF_P99,
    DIFF_LATENCIES,
};

/* In these structs the strings are untrusted, never NULL, and last as long as their topology. */
struct diff_node {
    const char *id;
    const char *name;
    const char *service;           /* `name` in a file that has none */
    const char *hostname;          /* may be empty; of a callee, the one that the edge's caller asked for */
    const char *container_or_unit; /* may be empty */
    bool is_address;
    bool is_one_pid;
};

struct diff_counts {
    double calls;
    double attempts; /* this and `failures` as in graph/trouble.h */
    double failures;
    double bytes;
};

enum diff_part_kind {
    DIFF_ENDPOINTS,
    DIFF_STATEMENTS,
    DIFF_PART_KINDS,
};

extern const char *const DIFF_PART_KEYS[DIFF_PART_KINDS];

struct diff_call_out {
    const char *callee; /* its service */
    struct slice endpoint;
    double per_call;
    double time_share;
};

/* An endpoint or a statement. */
struct diff_part {
    struct slice name;
    struct diff_counts counts;
    double latency_ms[DIFF_LATENCIES];
    struct diff_call_out *calls_out; /* NULL unless calls were linked */
    size_t call_out_count;
};

struct diff_parts {
    struct diff_part *items;
    size_t count;
};

struct diff_edge {
    const char *id;
    struct diff_node source;
    struct diff_node target;
    const char *transport;
    const char *path;
    const char *protocol;
    const char *login_error;
    unsigned port;
    struct edge_totals totals; /* only those that tell of trouble */
    struct diff_counts counts;
    double latency_ms[DIFF_LATENCIES]; /* NaN where unknown */
    struct diff_parts parts[DIFF_PART_KINDS];
};

/* What a comparison needs of a topology file. */
struct diff_topology {
    double seconds; /* that were watched */
    bool partly_watched;
    bool knows_trouble;  /* false for a file of the first release, which counted fewer kinds */
    bool knows_services; /* and the host name of each edge */
    bool had_losses;
    struct diff_edge *edges;
    size_t edge_count;
    struct json_t *document; /* private */
};

/* Reads the UTF-8 `text`, which it doesn't keep. An error begins with `name`. */
struct diff_topology *diff_topology_parse(const char *name, const char *text, struct error *error);
/* Accepts NULL. */
void diff_topology_destroy(struct diff_topology *topology);

/* Whether their captures were blind to the same things. */
bool diff_topology_sees_alike(const struct diff_topology *one, const struct diff_topology *other);

#endif
