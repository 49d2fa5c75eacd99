#ifndef TALKMAP_SNAPSHOT_H
#define TALKMAP_SNAPSHOT_H

#include "talkmap/address.h"
#include "talkmap/counters.h"
#include "talkmap/slice.h"

/* The graph of one window, as a plain value that owns all it points at and outlives its graph. The same traffic gives
 * the same order in every array. Names, paths and endpoints are untrusted bytes. No string is NULL. */

#define SNAPSHOT_ID_SIZE 32
#define SNAPSHOT_MAX_PIDS 256
/* The name of the node, endpoint or status that takes what lies past a cap. */
#define SNAPSHOT_OTHER "other"

struct latency_bin {
    uint64_t bucket : 16; /* numbered by base/histogram.h */
    uint64_t count : 48;
};

/* The percentiles that a topology's JSON holds. */
#define LATENCY_PERCENT_COUNT 5
#define LATENCY_PERCENTS ((const unsigned[LATENCY_PERCENT_COUNT]){50, 75, 90, 95, 99})

/* A distribution of durations; base/histogram.h reads and merges it. All zero with no calls. */
struct latency {
    uint64_t count;
    uint64_t min_ns;
    uint64_t max_ns;
    double sum_ns;                  /* a month of a busy edge would overflow an integer */
    const struct latency_bin *bins; /* by rising bucket, none empty */
    size_t bin_count;
    const uint64_t *saved_ns; /* if it was read from JSON: its LATENCY_PERCENTS, from which `bins` were estimated */
};

enum node_kind {
    NODE_PROCESS,
    NODE_ADDRESS,
};

/* What a node's processes used. All zero where nothing was measured. */
struct node_usage {
    uint64_t cpu_ns;
    uint64_t measured_ns;    /* the time in which they used it; both add up over windows */
    uint64_t since_ns;       /* when measuring began, which may be before the window */
    uint64_t resident_bytes; /* at the latest measurement */
};

/* A node with no edge in a window. What it used counts in a longer window in which it has one. */
struct off_map_node {
    char id[SNAPSHOT_ID_SIZE];
    struct node_usage usage;
};

struct snapshot_node {
    char id[SNAPSHOT_ID_SIZE]; /* of letters, digits and `-` */
    enum node_kind kind;
    uint32_t netns; /* of an address that holds in one namespace only; else 0 */
    const char *name;
    const char *service;  /* equal to `name` unless something says more */
    const char *hostname; /* of an address; these five are empty where unknown */
    const char *user;
    const char *unit;
    const char *container;
    const char *pod_uid;
    const uint32_t *pids; /* rising */
    size_t pid_count;
    bool pids_truncated; /* there were more than SNAPSHOT_MAX_PIDS */
    struct node_usage usage;
};

/* The calls of one kind that an endpoint made while it served its requests. */
struct call_out {
    const char *edge_id; /* this and `endpoint` are `other` for those past the cap */
    struct slice endpoint;
    uint64_t calls;
    uint64_t time_ns;
};

/* All zero unless calls were linked. */
struct endpoint_links {
    uint64_t requests; /* those that were served meanwhile, and their time */
    uint64_t time_ns;
    const struct call_out *calls_out; /* the most time first */
    size_t count;
};

struct snapshot_endpoint {
    struct slice name;
    uint64_t calls;
    uint64_t errors;
    uint64_t one_way; /* a broker's messages */
    struct latency latency;
    struct endpoint_links links;
};

struct snapshot_status {
    const char *code; /* printable ASCII */
    uint64_t calls;
};

/* What one protocol carried on an edge, so that merged windows can choose the edge's protocol again. */
struct protocol_share {
    const char *name;
    uint64_t calls;
    uint64_t bytes;
};

/* Over several windows each of these adds up, but for `open_connections` and `waiting`, where the last holds. */
struct edge_totals {
    uint64_t connections;
    uint64_t open_connections;
    uint64_t failed_connects;
    uint64_t slow_connects; /* whose SYN had to be repeated */
    uint64_t resets;
    uint64_t retransmits;
    uint64_t rtt_sum_ns;
    uint64_t rtt_count;
    uint64_t calls;
    uint64_t errors;
    uint64_t aborted;   /* among `errors` */
    uint64_t abandoned; /* among `calls`, and not among `errors` */
    uint64_t unanswered;
    uint64_t refused_logins;
    uint64_t waiting;
    uint64_t one_way;
    uint64_t failures_begun;     /* while calls are linked: failed requests none of whose own calls failed */
    uint64_t failures_passed_on; /* and the others */
    uint64_t request_bytes;
    uint64_t response_bytes;
};

struct snapshot_edge {
    char id[SNAPSHOT_ID_SIZE];
    const struct snapshot_node *source; /* both lie in `nodes` */
    const struct snapshot_node *target;
    enum transport transport;
    uint16_t port; /* 0 on a Unix edge, and where ports were folded at a cap */
    bool tls;
    const char *path;     /* of a Unix socket; else empty */
    const char *hostname; /* the name under which the caller knows a target that is an address; else empty */
    const char *protocol;
    const char *tls_unread;  /* why --tls can't read it; empty on an edge with calls or unanswered requests */
    const char *login_error; /* what the server said of the latest refused login; else empty */
    struct edge_totals totals;
    struct latency latency;
    struct latency connect_latency;
    const struct protocol_share *protocols; /* the edge's own protocol first */
    size_t protocol_count;
    const struct snapshot_status *statuses; /* by code; their calls sum to the edge's */
    size_t status_count;
    const struct snapshot_status *grpc_statuses; /* the same for its gRPC calls */
    size_t grpc_status_count;
    const struct snapshot_endpoint *endpoints; /* busiest first and `other` last; their calls sum to the edge's */
    size_t endpoint_count;
    const struct snapshot_endpoint *statements; /* the same for its SQL calls, by their text without literals */
    size_t statement_count;
};

struct snapshot {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t watched_ns;         /* the part of the window whose figures were captured and kept */
    const char *backend;         /* `ebpf`, `pcap` or `file` */
    struct counters counters;    /* limits and unseen things by name */
    struct snapshot_node *nodes; /* processes first, then by name and id; each has an edge */
    size_t node_count;
    struct snapshot_edge *edges; /* by source, target, transport, port and path */
    size_t edge_count;
    struct off_map_node *off_map;
    size_t off_map_count;
    struct snapshot_block *blocks; /* private */
};

/* An empty snapshot whose first `expected_bytes` of `snapshot_allocate` need no further malloc. NULL if memory ran
 * out. */
struct snapshot *snapshot_create(size_t expected_bytes);
/* Accepts NULL. */
void snapshot_destroy(struct snapshot *snapshot);

/* Memory that lasts as long as the snapshot, aligned to 8 bytes and not zeroed. NULL if memory ran out. */
void *snapshot_allocate(struct snapshot *snapshot, size_t size);
/* A copy in such memory, with a NUL behind it. */
const char *snapshot_copy(struct snapshot *snapshot, struct slice bytes);

double snapshot_seconds(const struct snapshot *snapshot);
double snapshot_watched_seconds(const struct snapshot *snapshot);
/* `count` for each watched second; 0 if there is none. */
double snapshot_rate(const struct snapshot *snapshot, uint64_t count);

#endif
