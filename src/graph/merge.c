/* Adds snapshots into the graph's own structures, keyed by id, so that export.c gives the sum its order and form. */
#include "graph/merge.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "graph/lineage.h"
#include "graph/model.h"

#define MAX_INTERNED 64
#define MAX_FOLDED_EDGES ((size_t)3 * GRAPH_MAX_FOLDED_EDGES_OF_CLASS)

struct merge {
    struct graph graph;
    struct counters counters;
    struct usage_sums usage;
    struct snapshot *memory; /* holds the nodes, edges and texts, and the window and the backend of the sum */
    const char *protocols[MAX_INTERNED];
    const char *reasons[MAX_INTERNED]; /* of `tls_unread` */
    const char **places;               /* where to note the next edge's place; may be NULL */
    bool begun;
    bool failed;
};

static const struct snapshot_node OTHER_NODE = {
    .id = SNAPSHOT_OTHER, .kind = NODE_ADDRESS, .name = SNAPSHOT_OTHER, .service = SNAPSHOT_OTHER};

struct merge *merge_create(void)
{
    struct merge *merge = calloc(1, sizeof *merge);

    if (!merge)
        return NULL;
    struct graph *graph = &merge->graph;
    graph->counters = &merge->counters;
    merge->memory = snapshot_create(16 * KIB);
    merge->usage = (struct usage_sums){.memory = merge->memory, .counters = &merge->counters};
    graph->arena = malloc(GRAPH_ARENA_SIZE);
    if (merge->memory && graph->arena && table_init(&graph->nodes) && table_init(&graph->edges) &&
        table_init(&graph->endpoints) && table_init(&merge->usage.table) &&
        histogram_slab_init(&graph->slab, GRAPH_MAX_LATENCY_PAGES))
        return merge;
    merge_destroy(merge);
    return NULL;
}

void merge_destroy(struct merge *merge)
{
    if (!merge)
        return;
    table_destroy(&merge->graph.nodes);
    table_destroy(&merge->graph.edges);
    table_destroy(&merge->graph.endpoints);
    table_destroy(&merge->usage.table);
    histogram_slab_destroy(&merge->graph.slab);
    free(merge->graph.arena);
    free(merge->graph.calls_out);
    snapshot_destroy(merge->memory);
    free(merge);
}

/* A zeroed block of `size` bytes, followed by `text` and a NUL. */
static void *allocate(struct merge *merge, size_t size, struct slice text)
{
    char *block = snapshot_allocate(merge->memory, size + text.length + 1);

    merge->failed |= !block;
    if (!block)
        return NULL;
    memset(block, 0, size + text.length + 1);
    if (text.length)
        memcpy(block + size, text.data, text.length);
    return block;
}

/* A graph borrows protocol names and `tls_unread` as constants, so the merge keeps one lasting copy of each. */
static const char *intern(struct merge *merge, const char *known[MAX_INTERNED], const char *text)
{
    for (size_t index = 0; index < MAX_INTERNED; index++) {
        if (!known[index])
            known[index] = allocate(merge, 0, slice_of(text));
        if (known[index] && !strcmp(known[index], text))
            return known[index];
    }
    return "unknown";
}

/* Nodes and edges both begin with their link, and keep their id at `id_offset`. */
static void *find_by_id(const struct table *table, size_t id_offset, const char *id)
{
    struct table_link *link = table_find(table, hash_bytes(table->seed, id, strlen(id)));

    while (link && strcmp((const char *)link + id_offset, id) != 0)
        link = table_find_next(link);
    return link;
}

static void insert_by_id(struct table *table, struct table_link *link, const char *id)
{
    table_insert(table, link, hash_bytes(table->seed, id, strlen(id)));
}

static struct node *known_node(const struct merge *merge, const struct snapshot_node *model)
{
    return find_by_id(&merge->graph.nodes, offsetof(struct node, id), model->id);
}

static struct node *take_node(struct merge *merge, const struct snapshot_node *model)
{
    struct node *node = known_node(merge, model);
    bool process = model->kind == NODE_PROCESS;
    size_t size = sizeof *node + (process ? sizeof *node->owner + SNAPSHOT_MAX_PIDS * sizeof(uint32_t) : 0);

    if (node)
        return node;
    node = allocate(merge, size, slice_of(model->name));
    if (!node)
        return NULL;
    node->category = process ? NODE_CLASS_PROGRAM : NODE_CLASS_ADDRESS;
    node->owner = process ? (struct node_owner *)(node + 1) : NULL;
    node->name = node->service = (char *)node + size;
    node->netns = model->netns;
    memcpy(node->id, model->id, sizeof node->id);
    insert_by_id(&merge->graph.nodes, &node->link, node->id);
    merge->graph.node_counts[node->category]++;
    return node;
}

/* Where not all pids fit, the earlier ones give way: those of the last window are the ones that a user can act on. */
static void add_to_node(struct node *node, const struct snapshot_node *model)
{
    struct node_owner *owner = node->owner;
    uint32_t earlier[SNAPSHOT_MAX_PIDS];
    size_t earlier_count = owner->pid_count;

    node_describe(node, model->user, model->unit, model->container, model->pod_uid);
    memcpy(earlier, owner->pids, earlier_count * sizeof *earlier);
    owner->pid_count = 0;
    owner->pids_truncated |= model->pids_truncated;
    for (size_t index = 0; index < model->pid_count; index++)
        node_note_pid(node, model->pids[index]);
    for (size_t index = 0; index < earlier_count; index++)
        node_note_pid(node, earlier[index]);
}

/* The room is taken once, however often the name changes. */
static char *rename_to(struct merge *merge, char *room, const char *name)
{
    room = room ? room : allocate(merge, GRAPH_MAX_NAME, SLICE(""));
    if (room)
        snprintf(room, GRAPH_MAX_NAME + 1, "%s", name);
    return room;
}

static void name_node(struct merge *merge, struct node *node, const struct snapshot_node *model)
{
    if (strcmp(node->service, model->service) != 0) {
        const char *service =
            rename_to(merge, node->service == node->name ? NULL : (char *)node->service, model->service);
        node->service = service ? service : node->name;
    }
    if (*model->hostname && !node->host)
        node->host = allocate(merge, sizeof *node->host, SLICE(""));
    if (*model->hostname && node->host) {
        node->host->name = rename_to(merge, node->host->name, model->hostname);
        node->host->renamed = true; /* so that edges keep the names that they came with */
    }
}

static bool has_port(const struct snapshot_edge *model)
{
    return model->port || *model->path;
}

static enum edge_class class_of(const struct snapshot_edge *model)
{
    bool from_other = !strcmp(model->source->id, SNAPSHOT_OTHER);
    bool to_other = !strcmp(model->target->id, SNAPSHOT_OTHER);

    if (from_other && to_other && !has_port(model))
        return EDGE_CLASS_LAST_RESORT;
    if (from_other || to_other)
        return EDGE_CLASS_FOLDED_PROCESS;
    if (model->source->kind == NODE_ADDRESS)
        return EDGE_CLASS_INBOUND;
    return model->target->kind == NODE_ADDRESS ? EDGE_CLASS_OUTBOUND : EDGE_CLASS_LOCAL;
}

/* The limit that keeps a new edge out, or NO_LIMIT. */
static enum limit limit_for(const struct merge *merge, const struct snapshot_edge *model)
{
    static const enum limit limits[] = {LIMIT_PROCESS_EDGES, LIMIT_OUTBOUND_EDGES, LIMIT_INBOUND_EDGES,
                                        LIMIT_PROCESS_EDGES};
    enum edge_class category = class_of(model);
    size_t processes = merge->graph.node_counts[NODE_CLASS_PROGRAM];

    if (category == EDGE_CLASS_LAST_RESORT)
        return NO_LIMIT;
    const struct node *source = known_node(merge, model->source);
    const struct node *target = known_node(merge, model->target);
    if (category == EDGE_CLASS_FOLDED_PROCESS
            ? merge->graph.edge_counts[category] >= MAX_FOLDED_EDGES
            : !edge_class_has_room(&merge->graph, category, source, target, !has_port(model)))
        return limits[category];
    processes += model->source->kind == NODE_PROCESS && !source;
    processes += model->target->kind == NODE_PROCESS && !target;
    return processes > GRAPH_MAX_PROGRAM_NODES + GRAPH_MAX_PID_NODES ? LIMIT_PROCESS_NODES : NO_LIMIT;
}

static struct edge *create_edge(struct merge *merge, const struct snapshot_edge *model)
{
    struct node *source = take_node(merge, model->source);
    struct node *target = take_node(merge, model->target);
    struct edge *edge = source && target ? allocate(merge, offsetof(struct edge, path), slice_of(model->path)) : NULL;

    if (!edge)
        return NULL;
    edge->source = source;
    edge->target = target;
    edge->transport = model->transport;
    edge->port = model->port;
    edge->category = class_of(model);
    memcpy(edge->id, model->id, sizeof edge->id);
    insert_by_id(&merge->graph.edges, &edge->link, edge->id);
    edge_count_in_class(&merge->graph, edge, 1);
    return edge;
}

/* Folds one more part of an edge, as a graph would and with the same id. */
static void fold(const struct merge *merge, struct snapshot_edge *model)
{
    enum edge_class category = class_of(model);
    bool noisy = pair_is_noisy(category, known_node(merge, model->source), known_node(merge, model->target));

    if (has_port(model) && (noisy || model->target == &OTHER_NODE)) {
        model->port = 0;
        model->path = "";
    } else if (model->target != &OTHER_NODE && (category == EDGE_CLASS_OUTBOUND || model->source == &OTHER_NODE)) {
        model->target = &OTHER_NODE;
    } else {
        model->source = &OTHER_NODE;
    }
    edge_write_id(model->id, model->source->id, model->target->id, model->transport, model->port, model->path);
}

static struct edge *take_edge(struct merge *merge, struct snapshot_edge model)
{
    for (bool counted = false;; counted = true) {
        struct edge *edge = find_by_id(&merge->graph.edges, offsetof(struct edge, id), model.id);
        if (edge)
            return edge;
        enum limit limit = limit_for(merge, &model);
        if (limit == NO_LIMIT)
            return create_edge(merge, &model);
        counters_hit_limit(&merge->counters, limit, !counted);
        fold(merge, &model);
    }
}

void merge_totals(struct edge_totals *sum, const struct edge_totals *added)
{
    sum->connections += added->connections;
    sum->failed_connects += added->failed_connects;
    sum->slow_connects += added->slow_connects;
    sum->resets += added->resets;
    sum->retransmits += added->retransmits;
    sum->rtt_sum_ns += added->rtt_sum_ns;
    sum->rtt_count += added->rtt_count;
    sum->calls += added->calls;
    sum->errors += added->errors;
    sum->aborted += added->aborted;
    sum->abandoned += added->abandoned;
    sum->unanswered += added->unanswered;
    sum->refused_logins += added->refused_logins;
    sum->one_way += added->one_way;
    sum->failures_begun += added->failures_begun;
    sum->failures_passed_on += added->failures_passed_on;
    sum->request_bytes += added->request_bytes;
    sum->response_bytes += added->response_bytes;
}

static void add_edge(struct merge *merge, const struct snapshot_edge *added)
{
    struct edge *edge = take_edge(merge, *added);

    if (!edge)
        return;
    if (merge->places)
        *merge->places++ = edge->id;
    edge->tls |= added->tls;
    if (*added->hostname && !strcmp(edge->target->id, added->target->id))
        edge->hostname = rename_to(merge, edge->hostname, added->hostname);
    if (*added->tls_unread)
        edge->tls_unread = intern(merge, merge->reasons, added->tls_unread);
    edge->open_connections = (int64_t)((uint64_t)edge->open_connections + added->totals.open_connections);
    edge->waiting = (int64_t)((uint64_t)edge->waiting + added->totals.waiting);
    if (!edge->earlier_protocol || strcmp(added->protocol, "unknown") != 0)
        edge->earlier_protocol = intern(merge, merge->protocols, added->protocol);
    merge_totals(&edge->figures.totals, &added->totals);
    for (size_t index = 0; index < added->protocol_count; index++) {
        const struct protocol_share *share = &added->protocols[index];
        edge_add_protocol(&merge->graph, edge, intern(merge, merge->protocols, share->name), share->calls,
                          share->bytes);
    }
    edge_add_calls(&merge->graph, edge, added);
}

static void add_window(struct merge *merge, const struct snapshot *added)
{
    struct snapshot *sum = merge->memory;
    const struct counters *counters = &added->counters;

    sum->start_ns = merge->begun ? MIN(sum->start_ns, added->start_ns) : added->start_ns;
    sum->end_ns = MAX(sum->end_ns, added->end_ns);
    sum->watched_ns = MIN(sum->watched_ns + added->watched_ns, sum->end_ns - sum->start_ns);
    merge->begun = true;
    if (*added->backend && strcmp(sum->backend, added->backend) != 0) {
        const char *backend = allocate(merge, 0, slice_of(added->backend));
        sum->backend = backend ? backend : "";
    }
    merge->counters.lost_events += counters->lost_events;
    merge->counters.gaps += counters->gaps;
    counters_add_limits(&merge->counters, counters);
    for (size_t index = 0; index < counters->unseen_count; index++)
        counters_note_unseen(&merge->counters, counters->unseen[index]);
}

/* Of every node, since one that a filter leaves out here may be on a selected edge of another snapshot. */
static void add_usage(struct merge *merge, const struct snapshot *added)
{
    for (const struct snapshot_node *node = added->nodes; node < added->nodes + added->node_count; node++)
        merge->failed |= !usage_sums_add(&merge->usage, node->id, &node->usage, known_node(merge, node));
    for (size_t index = 0; index < added->off_map_count; index++)
        merge->failed |= !usage_sums_add(&merge->usage, added->off_map[index].id, &added->off_map[index].usage, false);
}

static bool selects(const struct node_filter *filter, const struct snapshot_node *node)
{
    if (!filter->pid)
        return !*filter->name || !strcmp(node->name, filter->name) || !strcmp(node->service, filter->name);
    for (size_t index = 0; index < node->pid_count; index++) {
        if (node->pids[index] == filter->pid)
            return true;
    }
    return false;
}

bool merge_add(struct merge *merge, const struct snapshot *snapshot)
{
    return merge_add_filtered(merge, snapshot, NULL);
}

bool merge_add_placed(struct merge *merge, const struct snapshot *snapshot, const char **places)
{
    merge->places = places;
    bool added = merge_add(merge, snapshot);
    merge->places = NULL;
    return added;
}

void merge_trace(struct merge *merge, struct lineage *lineage)
{
    merge->graph.lineage = lineage;
}

bool merge_settle(struct merge *merge)
{
    lineage_settle(&merge->graph);
    return !merge->graph.lineage->failed;
}

bool merge_add_filtered(struct merge *merge, const struct snapshot *snapshot, const struct node_filter *filter)
{
    const struct table *edges = &merge->graph.edges;
    bool *on_added_edge = filter ? calloc(snapshot->node_count + 1, sizeof(bool)) : NULL; /* for each node */

    if (filter && !on_added_edge)
        return false;
    merge->failed = false;
    add_window(merge, snapshot);
    for (struct table_link *link = table_next(edges, NULL); link; link = table_next(edges, link)) {
        struct edge *edge = CONTAINER_OF(link, struct edge, link);
        edge->open_connections = edge->waiting = 0;
    }
    for (size_t index = 0; index < snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &snapshot->edges[index];
        if (filter && !selects(filter, edge->source) && !selects(filter, edge->target))
            continue;
        add_edge(merge, edge);
        if (filter)
            on_added_edge[edge->source - snapshot->nodes] = on_added_edge[edge->target - snapshot->nodes] = true;
    }
    for (size_t index = 0; index < snapshot->node_count; index++) {
        struct node *node = !filter || on_added_edge[index] ? known_node(merge, &snapshot->nodes[index]) : NULL;
        if (node && node->owner)
            add_to_node(node, &snapshot->nodes[index]);
        if (node)
            name_node(merge, node, &snapshot->nodes[index]);
    }
    add_usage(merge, snapshot);
    free(on_added_edge);
    return !merge->failed;
}

static bool own_text(struct snapshot *snapshot, const char **text)
{
    *text = snapshot_copy(snapshot, slice_of(*text));
    return *text != NULL;
}

struct snapshot *merge_snapshot(struct merge *merge)
{
    const struct snapshot *window = merge->memory;
    struct snapshot *snapshot = graph_snapshot(&merge->graph, window->backend, window->start_ns, window->end_ns);
    bool whole = snapshot && usage_sums_export(&merge->usage, snapshot);

    if (snapshot)
        snapshot->watched_ns = window->watched_ns;
    /* The export borrows the names of protocols, which in a graph are constants. */
    for (size_t index = 0; whole && index < snapshot->edge_count; index++) {
        struct snapshot_edge *edge = &snapshot->edges[index];
        whole = own_text(snapshot, &edge->protocol);
        for (size_t share = 0; whole && share < edge->protocol_count; share++)
            whole = own_text(snapshot, &((struct protocol_share *)edge->protocols)[share].name);
    }
    if (whole)
        return snapshot;
    snapshot_destroy(snapshot);
    return NULL;
}
