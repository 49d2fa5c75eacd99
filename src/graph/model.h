#ifndef TALKMAP_GRAPH_MODEL_H
#define TALKMAP_GRAPH_MODEL_H

/* The graph's insides, shared by the files of this folder and their tests. */

#include "base/histogram.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/table.h"
#include "graph/graph.h"

#define GRAPH_MAX_PROGRAM_NODES 2048
#define GRAPH_MAX_PID_NODES 4096
#define GRAPH_MAX_EDGES_OF_CLASS 4096
#define GRAPH_RESERVED_EDGES_OF_CLASS 512 /* beyond those, for nodes that have few edges */
#define GRAPH_MAX_FOLDED_EDGES_OF_CLASS 512
#define GRAPH_MAX_EDGE_ENDPOINTS 200
#define GRAPH_MAX_ENDPOINTS 16384
#define GRAPH_RESERVED_ENDPOINTS 2048 /* beyond those, for failing ones */
#define GRAPH_MAX_EDGE_STATUSES 64
#define GRAPH_MAX_STATUSES 32768
#define GRAPH_MAX_EDGE_PROTOCOLS 6
#define GRAPH_MAX_LATENCY_PAGES 32768
#define GRAPH_MAX_ENDPOINT_CALLS_OUT 32
#define GRAPH_MAX_CALLS_OUT 8192
#define GRAPH_MAX_SPARE_HOSTS 16384

/* In bytes. A longer name or path is cut, and a longer status is `other`. */
#define GRAPH_MAX_NAME 255
#define GRAPH_MAX_PATH 127
#define GRAPH_MAX_STATUS_CODE 31
#define GRAPH_MAX_LOGIN_ERROR (3 * sizeof(struct status) - 1)

enum node_class {
    NODE_CLASS_PROGRAM,
    NODE_CLASS_PID,
    NODE_CLASS_ADDRESS, /* bounded by the edges that hold them */
    NODE_CLASS_OTHER,
    NODE_CLASSES,
};

/* What identifies a node. Ids are derived from `bytes`, so their layout must never change. */
struct node_key {
    enum node_class category;
    const struct party *party;
    bool with_port;
    const char *path; /* stands for the address at the end of a Unix socket; else NULL */
    uint32_t netns;
    size_t length;
    unsigned char bytes[3 * GRAPH_MAX_NAME + 8];
};

struct node_owner {
    char user[64];
    char unit[GRAPH_MAX_NAME + 1];
    char container[16];
    char pod_uid[48];
    bool pids_truncated;
    size_t pid_count;
    uint32_t pids[]; /* rising; room for one in a pid's node */
};

/* An IP address that has nodes, a name or both; or the name that one caller has asked for it. */
struct host {
    struct table_link link;
    struct list spare; /* in `spare_hosts` while it has no node */
    struct address address;
    uint64_t caller; /* a hash of its node's key; 0 for the address itself */
    uint32_t node_count;
    bool renamed; /* it has had several names */
    char *name;   /* NULL if unknown */
};

struct node {
    struct table_link link;
    char id[SNAPSHOT_ID_SIZE];
    enum node_class category;
    uint32_t netns;
    uint32_t edge_count;
    int class_edge_counts[3]; /* of its local, outbound and inbound edges */
    uint32_t size;            /* of the block that holds it, its owner, its key and its names */
    struct node_owner *owner; /* NULL unless it is a process */
    struct host *host;        /* NULL unless it is an address that can have a name */
    const char *name;
    const char *service;
    char *given_service; /* of an address that a rule names; in the pool, or NULL */
    const unsigned char *key;
    size_t key_length;
    struct snapshot_node *copy; /* only while a snapshot is made */
};

/* Each class has a cap of its own, so that a flood of one cannot crowd out another. */
enum edge_class {
    EDGE_CLASS_LOCAL,          /* process to process */
    EDGE_CLASS_OUTBOUND,       /* process to address */
    EDGE_CLASS_INBOUND,        /* address to anything */
    EDGE_CLASS_FOLDED_PROCESS, /* a process, and `other` for its callers or for its callees on all ports */
    EDGE_CLASS_FOLDED_ADDRESS, /* the same for an address */
    EDGE_CLASS_FOLDED_PORT,    /* to `other` on one port */
    EDGE_CLASS_LAST_RESORT,    /* `other` to `other` on all ports: one for each transport, made at the start */
    EDGE_CLASSES,
};

#define ENDPOINT_NAME_STEP 32 /* the room for a name, which follows its endpoint, is a multiple of this */
#define ENDPOINT_SIZE_CLASSES (GRAPH_MAX_ENDPOINT_NAME / ENDPOINT_NAME_STEP + 1)

struct outgoing {
    struct outgoing *next;
    struct call_out out; /* it points at the two below */
    char edge_id[SNAPSHOT_ID_SIZE];
    char endpoint[GRAPH_MAX_ENDPOINT_NAME];
};

struct endpoint {
    struct table_link link;
    const struct endpoint_list *list;
    struct endpoint *next; /* in its list, or among the spare ones */
    uint64_t serial;       /* lower in an older one */
    struct slice name;
    uint64_t errors;
    uint64_t one_way;
    struct histogram latency; /* its count is the calls */
    uint64_t linked_requests;
    uint64_t linked_ns;
    struct outgoing *calls_out;
};

/* An edge's endpoints, or its statements. */
struct endpoint_list {
    struct endpoint *first;
    struct endpoint *latest; /* the one last used */
    uint32_t count;
    struct endpoint other;
};

struct status {
    struct status *next;
    uint64_t calls;
    size_t length;
    char code[GRAPH_MAX_STATUS_CODE + 1];
};

struct status_list {
    struct status *first; /* the latest */
    uint32_t count;
    uint64_t other_calls;
};

/* The part of an edge that is zeroed for each new window. Endpoints and statuses lie in the graph's arena. */
struct figures {
    struct edge_totals totals; /* without the edge's `open_connections` and `waiting` */
    struct histogram latency;
    struct histogram connect_latency;
    struct status_list statuses;
    struct status_list grpc_statuses;
    struct endpoint_list endpoints;
    struct endpoint_list statements;
    struct protocol_share protocols[GRAPH_MAX_EDGE_PROTOCOLS];
    char *login_error; /* NULL if there is none; it takes the room of three statuses */
};

struct edge {
    struct table_link link;
    struct node *source;
    struct node *target;
    enum transport transport;
    enum edge_class category;
    uint16_t port;
    bool tls;
    uint32_t holds;
    int64_t open_connections;
    int64_t waiting;
    const char *earlier_protocol; /* of the last window that had one, for an edge that is idle now */
    const char *tls_unread;       /* the latest reason since a window that had calls; may be NULL */
    char *hostname;               /* of its latest connection that had one; may be NULL */
    struct figures figures;
    char id[SNAPSHOT_ID_SIZE];
    char path[];
};

/* One reference to an edge. It remembers its pids, so that a new window lists those that are still connected. */
struct graph_edge {
    struct edge *edge;
    struct list link;
    uint32_t source_pid;
    uint32_t target_pid;
    uint32_t naming; /* its generation when the edge was chosen */
    char *hostname;  /* that its caller had asked for; may be NULL */
};

struct graph {
    bool per_pid;
    bool links_calls;
    struct counters *counters;
    struct pool *pool; /* of nodes, hosts, edges and holds */
    struct table nodes;
    struct table edges;
    struct table endpoints;
    struct table hosts;
    struct list spare_hosts; /* the longest unused first */
    size_t spare_host_count;
    size_t node_counts[NODE_CLASSES];
    size_t edge_counts[EDGE_CLASSES];
    size_t status_count;
    struct list holds;
    struct graph_edge last_resorts[TRANSPORT_UNIX + 1];
    struct histogram_slab slab;
    char *arena; /* with room for every endpoint and status that the caps allow */
    size_t arena_used;
    struct outgoing *calls_out; /* room for GRAPH_MAX_CALLS_OUT, once one is needed */
    size_t calls_out_used;
    struct endpoint *spare_endpoints[ENDPOINT_SIZE_CLASSES];
    uint64_t endpoint_serial; /* the latest */
    struct lineage *lineage;  /* NULL unless it is a traced merge */
};

#define GRAPH_ENDPOINT_BYTES                                                                                           \
    ((GRAPH_MAX_ENDPOINTS + GRAPH_RESERVED_ENDPOINTS) *                                                                \
     (sizeof(struct endpoint) + (size_t)ENDPOINT_SIZE_CLASSES * ENDPOINT_NAME_STEP))
#define GRAPH_ARENA_SIZE (GRAPH_ENDPOINT_BYTES + GRAPH_MAX_STATUSES * sizeof(struct status))

/* Inbound edges may fill only three quarters of a shared cap, which leaves room for local processes. */
static inline size_t edge_share_of(const struct edge *edge, size_t cap)
{
    return edge->category == EDGE_CLASS_INBOUND ? cap / 4 * 3 : cap;
}

/* identity.c. A key borrows the conversation. */
void node_key_of_party(struct node_key *key, const struct conversation *conversation, bool callee, bool per_pid);
void node_key_of_other(struct node_key *key);
void node_write_id(struct node *node, uint32_t pid);
void edge_write_id(char id[SNAPSHOT_ID_SIZE], const char *source_id, const char *target_id, enum transport transport,
                   uint16_t port, const char *path);

/* nodes.c. `node_create` gives NULL if memory ran out; `node_drop_if_unused` accepts NULL. */
struct node *node_find(const struct graph *graph, const struct node_key *key);
struct node *node_create(struct graph *graph, const struct node_key *key);
void node_drop_if_unused(struct graph *graph, struct node *node);
/* For a process's node. An empty text leaves the one that it has. */
void node_describe(struct node *node, const char *user, const char *unit, const char *container, const char *pod_uid);
/* True if the pid is new to the node. */
bool node_note_pid(struct node *node, uint32_t pid);
void node_note_process(struct node *node, const struct process *process);
/* Gives an address's node the service of the rule that holds for it, if any. Leaves other nodes alone. */
void node_name_address(struct graph *graph, struct node *node, struct address address, const char *hostname);
void node_forget_pids(struct node *node);

/* hostnames.c. `host_hold` may give NULL, which `host_release` accepts. Every node must go before `hosts_destroy`. */
struct host *host_hold(struct graph *graph, const struct address *address);
void host_release(struct graph *graph, struct host *host);
void hosts_destroy(struct graph *graph);
/* Empty if it has none. */
const char *node_hostname(const struct node *node);
const char *edge_hostname(const struct edge *edge);
/* Gives a new hold and its edge the name that the caller has asked for, if any. */
void hold_take_hostname(struct graph *graph, struct graph_edge *hold, const struct conversation *conversation);
/* Replaces a name in the graph's pool. Either may be NULL. */
void hostname_keep(struct graph *graph, char **kept, const char *name);

/* crowding.c. `category` is local, outbound or inbound. A node is NULL while the graph lacks it. */
bool edge_class_has_room(const struct graph *graph, enum edge_class category, const struct node *source,
                         const struct node *target, bool all_ports);
/* Both have many edges, so that folding their ports is likely to be enough. */
bool pair_is_noisy(enum edge_class category, const struct node *source, const struct node *target);
/* Counts an edge in or out, with a `change` of 1 or -1. */
void edge_count_in_class(struct graph *graph, const struct edge *edge, int change);

/* endpoints.c. `endpoints_take` is never NULL, and its result holds until the list is next used. */
struct endpoint *endpoints_take(struct graph *graph, const struct edge *edge, struct endpoint_list *list,
                                struct slice name, bool failing);
/* NULL if the list lacks it. */
struct endpoint *endpoints_find(const struct graph *graph, const struct endpoint_list *list, struct slice name);
/* Folds paths into their patterns, and leaves at most GRAPH_MAX_EDGE_ENDPOINTS. */
void endpoints_tidy(struct graph *graph, struct endpoint_list *list);
/* Takes them out of the graph's table. */
void endpoints_forget(struct graph *graph, const struct endpoint_list *list);

/* calls_out.c */
void calls_out_add(struct graph *graph, struct endpoint *endpoint, const struct endpoint_links *links);
void calls_out_move(struct graph *graph, struct endpoint *from, struct endpoint *heir);
/* False if memory ran out. */
bool calls_out_export(const struct endpoint *endpoint, struct snapshot *snapshot, struct endpoint_links *links);

/* usage.c. Both are false if memory ran out. */
struct usage_sums {
    struct table table;
    struct usage_sum *latest;
    struct snapshot *memory; /* these two are the merge's */
    struct counters *counters;
};
bool usage_sums_add(struct usage_sums *sums, const char id[SNAPSHOT_ID_SIZE], const struct node_usage *usage,
                    bool on_map);
/* Gives each node its sum, and lists the rest as off the map. */
bool usage_sums_export(struct usage_sums *sums, struct snapshot *snapshot);

/* figures.c */
void *graph_take_from_arena(struct graph *graph, size_t size);
/* `name` must outlive the graph. */
void edge_add_protocol(struct graph *graph, struct edge *edge, const char *name, uint64_t calls, uint64_t bytes);
/* Adds the statuses, endpoints, latencies and login error of an edge of a snapshot. */
void edge_add_calls(struct graph *graph, struct edge *edge, const struct snapshot_edge *added);
bool edge_has_figures(const struct edge *edge);
const char *edge_protocol(const struct edge *edge);
/* NULL unless there is a reason and nothing was read. */
const char *edge_tls_unread(const struct edge *edge);
/* The arena and the slab must be cleared once every edge has been. */
void edge_clear_figures(struct graph *graph, struct edge *edge);

#endif
