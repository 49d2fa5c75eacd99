/* Creates and frees the graph and its edges. At a cap, an edge is folded: one end or both become `other`. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/pool.h"
#include "graph/model.h"
#include "naming/naming.h"
#include "proc/identity/process.h"

/* More than the caps on nodes, edges and connections can use. */
#define POOL_CAP (48 * MIB)

enum fold {
    FOLD_NOTHING = 0,
    FOLD_SOURCE = 1,
    FOLD_TARGET = 2,
    FOLD_PORT = 4,
};

/* An edge that is looked for. A node is NULL while the graph lacks it. */
struct wanted_edge {
    const struct node_key *source_key;
    const struct node_key *target_key;
    struct node *source;
    struct node *target;
    enum transport transport;
    uint16_t port;
    struct slice path;
};

static size_t edge_size(size_t path_length)
{
    return sizeof(struct edge) + path_length + 1;
}

static uint64_t hash_edge(const struct graph *graph, const struct wanted_edge *wanted)
{
    uint64_t hash = hash_word(graph->edges.seed, (uintptr_t)wanted->source ^ (uint64_t)wanted->port << 48);

    hash = hash_word(hash, (uintptr_t)wanted->target ^ wanted->transport);
    return wanted->path.length ? hash_bytes(hash, wanted->path.data, wanted->path.length) : hash;
}

static struct edge *find_edge(const struct graph *graph, const struct wanted_edge *wanted)
{
    table_for_each_match (struct edge, edge, link, &graph->edges, hash_edge(graph, wanted)) {
        if (edge->source == wanted->source && edge->target == wanted->target && edge->port == wanted->port &&
            edge->transport == wanted->transport && slice_equals(slice_of(edge->path), wanted->path))
            return edge;
    }
    return NULL;
}

static enum edge_class classify(const struct wanted_edge *wanted)
{
    enum node_class source = wanted->source_key->category;
    enum node_class target = wanted->target_key->category;

    if (target == NODE_CLASS_OTHER && (wanted->port || wanted->path.length))
        return EDGE_CLASS_FOLDED_PORT;
    if (source == NODE_CLASS_OTHER && target == NODE_CLASS_OTHER)
        return EDGE_CLASS_LAST_RESORT;
    bool has_address = source == NODE_CLASS_ADDRESS || target == NODE_CLASS_ADDRESS;
    if (source == NODE_CLASS_OTHER || target == NODE_CLASS_OTHER)
        return has_address ? EDGE_CLASS_FOLDED_ADDRESS : EDGE_CLASS_FOLDED_PROCESS;
    if (source == NODE_CLASS_ADDRESS)
        return EDGE_CLASS_INBOUND;
    return has_address ? EDGE_CLASS_OUTBOUND : EDGE_CLASS_LOCAL;
}

static struct edge *create_edge(struct graph *graph, struct wanted_edge *wanted)
{
    if (!wanted->source)
        wanted->source = node_create(graph, wanted->source_key);
    if (!wanted->source)
        return NULL;
    /* The target may be the node that was just made. */
    wanted->target = node_find(graph, wanted->target_key);
    if (!wanted->target)
        wanted->target = node_create(graph, wanted->target_key);

    struct edge *edge = wanted->target ? pool_take_zeroed(graph->pool, edge_size(wanted->path.length)) : NULL;
    if (!edge) {
        if (wanted->target != wanted->source)
            node_drop_if_unused(graph, wanted->target);
        node_drop_if_unused(graph, wanted->source);
        return NULL;
    }
    edge->source = wanted->source;
    edge->target = wanted->target;
    edge->source->edge_count++;
    edge->target->edge_count++;
    edge->transport = wanted->transport;
    edge->category = classify(wanted);
    edge->port = wanted->port;
    memcpy(edge->path, wanted->path.data, wanted->path.length);
    edge_write_id(edge->id, edge->source->id, edge->target->id, edge->transport, edge->port, edge->path);
    table_insert(&graph->edges, &edge->link, hash_edge(graph, wanted));
    edge_count_in_class(graph, edge, 1);
    return edge;
}

static void destroy_edge(struct graph *graph, struct edge *edge)
{
    edge_count_in_class(graph, edge, -1);
    table_remove(&graph->edges, &edge->link);
    edge->source->edge_count--;
    node_drop_if_unused(graph, edge->source);
    edge->target->edge_count--;
    node_drop_if_unused(graph, edge->target);
    hostname_keep(graph, &edge->hostname, NULL);
    pool_give(graph->pool, edge, edge_size(strlen(edge->path)));
}

/* Finds a party's node, or the key of one that there is room for: a pid folds into its program, and that into
 * `other`. `*pending` is the class of a node that is about to be made, or NODE_CLASSES. */
static struct node *choose_node(struct graph *graph, const struct conversation *conversation, bool callee,
                                struct node_key *key, enum node_class *pending)
{
    for (bool per_pid = graph->per_pid;; per_pid = false) {
        node_key_of_party(key, conversation, callee, per_pid);
        struct node *node = node_find(graph, key);
        if (node || key->category == NODE_CLASS_ADDRESS)
            return node;
        bool one_pid = key->category == NODE_CLASS_PID;
        size_t cap = one_pid ? GRAPH_MAX_PID_NODES : GRAPH_MAX_PROGRAM_NODES;
        if (graph->node_counts[key->category] + (*pending == key->category) < cap) {
            *pending = key->category;
            return NULL;
        }
        counters_hit_limit(graph->counters, one_pid ? LIMIT_PID_NODES : LIMIT_PROCESS_NODES, 1);
        if (!one_pid) {
            node_key_of_other(key);
            return node_find(graph, key);
        }
    }
}

/* NULL if the edge is new and its class is full. */
static struct edge *take_edge(struct graph *graph, struct wanted_edge wanted, unsigned folds)
{
    struct node *other = graph->last_resorts[0].edge->source;
    struct node_key other_key;

    node_key_of_other(&other_key);
    if (folds & FOLD_SOURCE) {
        wanted.source = other;
        wanted.source_key = &other_key;
    }
    if (folds & FOLD_TARGET) {
        wanted.target = other;
        wanted.target_key = &other_key;
    }
    if (folds & FOLD_PORT) {
        wanted.port = 0;
        wanted.path = SLICE("");
    }
    struct edge *edge = find_edge(graph, &wanted);
    if (edge)
        return edge;
    enum edge_class category = classify(&wanted);
    bool has_room = category <= EDGE_CLASS_INBOUND
                        ? edge_class_has_room(graph, category, wanted.source, wanted.target, folds & FOLD_PORT)
                        : graph->edge_counts[category] < GRAPH_MAX_FOLDED_EDGES_OF_CLASS;
    return has_room ? create_edge(graph, &wanted) : NULL;
}

/* Folds as little as it can: the ports of a noisy pair, else the caller first, but the callee if a process calls an
 * address. */
static struct edge *fold_edge(struct graph *graph, const struct wanted_edge *wanted)
{
    static const unsigned steps[] = {FOLD_SOURCE, FOLD_TARGET, FOLD_TARGET | FOLD_PORT, FOLD_SOURCE | FOLD_TARGET};
    enum edge_class category = classify(wanted);
    bool outbound = category == EDGE_CLASS_OUTBOUND;
    enum limit limit = outbound ? LIMIT_OUTBOUND_EDGES : LIMIT_PROCESS_EDGES;

    if (wanted->source_key->category == NODE_CLASS_ADDRESS)
        limit = LIMIT_INBOUND_EDGES;
    counters_hit_limit(graph->counters, limit, 1);
    struct edge *edge =
        pair_is_noisy(category, wanted->source, wanted->target) ? take_edge(graph, *wanted, FOLD_PORT) : NULL;
    for (size_t step = outbound; !edge && step < ARRAY_LENGTH(steps); step++)
        edge = take_edge(graph, *wanted, steps[step]);
    return edge ? edge : graph->last_resorts[wanted->transport].edge;
}

static struct edge *edge_of(struct graph *graph, const struct conversation *conversation)
{
    struct node_key source_key;
    struct node_key target_key;
    enum node_class pending = NODE_CLASSES;
    struct wanted_edge wanted = {
        .source_key = &source_key, .target_key = &target_key, .transport = conversation->transport, .path = SLICE("")};

    wanted.target = choose_node(graph, conversation, true, &target_key, &pending);
    wanted.source = choose_node(graph, conversation, false, &source_key, &pending);
    if (conversation->transport != TRANSPORT_UNIX)
        wanted.port = conversation->server.address.port;
    else if (conversation->path)
        wanted.path = slice_head(slice_of(conversation->path), GRAPH_MAX_PATH);
    struct edge *edge = take_edge(graph, wanted, FOLD_NOTHING);
    return edge ? edge : fold_edge(graph, &wanted);
}

static void name_addresses(struct graph *graph, const struct graph_edge *hold, const struct conversation *conversation)
{
    const struct edge *edge = hold->edge;
    struct address caller = conversation->client.address;

    caller.port = 0;
    node_name_address(graph, edge->source, caller, node_hostname(edge->source));
    node_name_address(graph, edge->target, conversation->server.address,
                      hold->hostname ? hold->hostname : edge_hostname(edge));
}

bool graph_edge_is_outdated(const struct graph_edge *edge)
{
    return edge->naming != naming_generation();
}

struct graph_edge *graph_hold_edge(struct graph *graph, const struct conversation *conversation)
{
    const struct process *client = conversation->client.process;
    const struct process *server = conversation->server.process;
    struct graph_edge *hold = pool_take(graph->pool, sizeof *hold);

    if (!hold)
        return &graph->last_resorts[conversation->transport];
    hold->naming = naming_generation();
    process_rename(conversation->client.process);
    process_rename(conversation->server.process);
    hold->edge = edge_of(graph, conversation);
    hold->edge->holds++;
    hold->source_pid = client ? client->pid : 0;
    hold->target_pid = server ? server->pid : 0;
    hold_take_hostname(graph, hold, conversation);
    if (hold->naming && conversation->transport != TRANSPORT_UNIX)
        name_addresses(graph, hold, conversation);
    list_init(&hold->link);
    list_move_to_end(&graph->holds, &hold->link);
    node_note_process(hold->edge->source, client);
    node_note_process(hold->edge->target, server);
    return hold;
}

struct graph_edge *graph_hold_again(struct graph *graph, const struct graph_edge *edge)
{
    struct graph_edge *hold = pool_take(graph->pool, sizeof *hold);

    if (!hold)
        return &graph->last_resorts[edge->edge->transport];
    *hold = (struct graph_edge){edge->edge, .source_pid = edge->source_pid, .target_pid = edge->target_pid};
    hold->edge->holds++;
    list_init(&hold->link);
    list_move_to_end(&graph->holds, &hold->link);
    return hold;
}

static void destroy_hold(struct graph *graph, struct graph_edge *hold)
{
    list_remove(&hold->link);
    hostname_keep(graph, &hold->hostname, NULL);
    pool_give(graph->pool, hold, sizeof *hold);
}

void graph_release_edge(struct graph *graph, struct graph_edge *edge)
{
    if (!edge || edge == &graph->last_resorts[edge->edge->transport])
        return;
    if (!--edge->edge->holds && !edge_has_figures(edge->edge))
        destroy_edge(graph, edge->edge);
    destroy_hold(graph, edge);
}

void graph_describe_edge(const struct graph_edge *edge, struct call_site *site)
{
    const struct host *source = edge->edge->source->host;
    const char *asked = edge->hostname ? edge->hostname : edge_hostname(edge->edge);

    site->edge_id = edge->edge->id;
    site->source_name = edge->edge->source->name;
    site->target_name = edge->edge->target->name;
    site->source_service = edge->edge->source->service;
    site->target_service = edge->edge->target->service;
    site->source_hostname = source ? source->name : NULL;
    site->target_hostname = *asked ? asked : NULL;
}

static bool create_last_resorts(struct graph *graph)
{
    struct node_key key;

    node_key_of_other(&key);
    for (size_t index = 0; index < ARRAY_LENGTH(graph->last_resorts); index++) {
        struct wanted_edge wanted = {.source_key = &key,
                                     .target_key = &key,
                                     .source = node_find(graph, &key),
                                     .transport = (enum transport)index,
                                     .path = SLICE("")};
        struct edge *edge = create_edge(graph, &wanted);
        if (!edge)
            return false;
        edge->holds = 1;
        graph->last_resorts[index].edge = edge;
    }
    return true;
}

struct graph *graph_create(const struct graph_options *options)
{
    struct graph *graph = calloc(1, sizeof *graph);

    if (!graph)
        return NULL;
    graph->per_pid = options->per_pid;
    graph->links_calls = options->links_calls;
    graph->counters = options->counters;
    list_init(&graph->holds);
    list_init(&graph->spare_hosts);
    graph->pool = pool_create(POOL_CAP, options->counters, LIMIT_GRAPH_MEMORY);
    graph->arena = malloc(GRAPH_ARENA_SIZE);
    if (graph->pool && graph->arena && table_init(&graph->nodes) && table_init(&graph->edges) &&
        table_init(&graph->endpoints) && table_init(&graph->hosts) &&
        histogram_slab_init(&graph->slab, GRAPH_MAX_LATENCY_PAGES) && create_last_resorts(graph))
        return graph;
    graph_destroy(graph);
    return NULL;
}

void graph_destroy(struct graph *graph)
{
    if (!graph)
        return;
    list_for_each (link, &graph->holds)
        destroy_hold(graph, CONTAINER_OF(link, struct graph_edge, link));
    for (struct table_link *link = table_next(&graph->edges, NULL), *next; link; link = next) {
        next = table_next(&graph->edges, link);
        destroy_edge(graph, CONTAINER_OF(link, struct edge, link));
    }
    hosts_destroy(graph);
    table_destroy(&graph->nodes);
    table_destroy(&graph->edges);
    table_destroy(&graph->endpoints);
    histogram_slab_destroy(&graph->slab);
    pool_destroy(graph->pool);
    free(graph->arena);
    free(graph->calls_out);
    free(graph);
}

void graph_reset(struct graph *graph)
{
    for (struct table_link *link = table_next(&graph->edges, NULL), *next; link; link = next) {
        struct edge *edge = CONTAINER_OF(link, struct edge, link);
        next = table_next(&graph->edges, link);
        edge_clear_figures(graph, edge);
        node_forget_pids(edge->source);
        node_forget_pids(edge->target);
        if (!edge->holds)
            destroy_edge(graph, edge);
    }
    graph->arena_used = graph->status_count = graph->calls_out_used = 0;
    memset(graph->spare_endpoints, 0, sizeof graph->spare_endpoints);
    histogram_slab_clear(&graph->slab);
    list_for_each (link, &graph->holds) {
        const struct graph_edge *hold = CONTAINER_OF(link, struct graph_edge, link);
        node_note_pid(hold->edge->source, hold->source_pid);
        node_note_pid(hold->edge->target, hold->target_pid);
    }
}
