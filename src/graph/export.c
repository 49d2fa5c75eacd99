/* Copies the graph into a snapshot, in an order that does not depend on the hash tables' seeds. */
#include <stdlib.h>

#include "graph/model.h"
#include "talkmap/time.h"

/* Once `failed` is set the snapshot is incomplete, and is thrown away at the end. */
struct copier {
    struct graph *graph;
    struct snapshot *snapshot;
    bool failed;
};

static void *allocate(struct copier *copier, size_t count, size_t size)
{
    void *block = snapshot_allocate(copier->snapshot, count * size);

    copier->failed |= !block;
    return block;
}

static const char *copy_slice(struct copier *copier, struct slice bytes)
{
    const char *copy = snapshot_copy(copier->snapshot, bytes);

    copier->failed |= !copy;
    return copy ? copy : "";
}

static const char *copy_text(struct copier *copier, const char *text)
{
    return copy_slice(copier, slice_of(text));
}

static struct latency copy_latency(struct copier *copier, const struct histogram *histogram)
{
    const struct histogram_slab *slab = &copier->graph->slab;
    struct latency_bin *bins = allocate(copier, histogram_bin_count(histogram, slab), sizeof *bins);

    return bins ? histogram_export(histogram, slab, bins) : (struct latency){0};
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node *one = *(struct node *const *)left;
    const struct node *other = *(struct node *const *)right;
    int order = COMPARE(!one->owner, !other->owner);

    order = order ? order : strcmp(one->name, other->name);
    return order ? order : strcmp(one->id, other->id);
}

static int compare_edges(const void *left, const void *right)
{
    const struct snapshot_edge *one = left;
    const struct snapshot_edge *other = right;
    int order = COMPARE(one->source, other->source);

    order = order ? order : COMPARE(one->target, other->target);
    order = order ? order : COMPARE(one->transport, other->transport);
    order = order ? order : COMPARE(one->port, other->port);
    return order ? order : strcmp(one->path, other->path);
}

static int compare_endpoints(const void *left, const void *right)
{
    const struct snapshot_endpoint *one = left;
    const struct snapshot_endpoint *other = right;
    int order = COMPARE(other->calls, one->calls);

    order = order ? order : memcmp(one->name.data, other->name.data, MIN(one->name.length, other->name.length));
    return order ? order : COMPARE(one->name.length, other->name.length);
}

static int compare_statuses(const void *left, const void *right)
{
    return strcmp(((const struct snapshot_status *)left)->code, ((const struct snapshot_status *)right)->code);
}

/* For items that begin with their name. */
static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void copy_node(struct copier *copier, struct node *node, struct snapshot_node *copy)
{
    static const struct node_owner nobody = {0};
    const struct node_owner *owner = node->owner ? node->owner : &nobody;
    uint32_t *pids = allocate(copier, owner->pid_count, sizeof *pids);

    if (pids && node->owner)
        memcpy(pids, owner->pids, owner->pid_count * sizeof *pids);
    *copy = (struct snapshot_node){.kind = node->owner ? NODE_PROCESS : NODE_ADDRESS,
                                   .netns = node->netns,
                                   .name = copy_text(copier, node->name),
                                   .service = copy_text(copier, node->service),
                                   .hostname = copy_text(copier, node_hostname(node)),
                                   .user = copy_text(copier, owner->user),
                                   .unit = copy_text(copier, owner->unit),
                                   .container = copy_text(copier, owner->container),
                                   .pod_uid = copy_text(copier, owner->pod_uid),
                                   .pids = pids,
                                   .pid_count = owner->pid_count,
                                   .pids_truncated = owner->pids_truncated};
    memcpy(copy->id, node->id, sizeof copy->id);
    node->copy = copy;
}

static struct edge *next_shown_edge(const struct graph *graph, const struct edge *edge)
{
    for (struct table_link *link = table_next(&graph->edges, edge ? &edge->link : NULL); link;
         link = table_next(&graph->edges, link)) {
        if (edge_has_figures(CONTAINER_OF(link, struct edge, link)))
            return CONTAINER_OF(link, struct edge, link);
    }
    return NULL;
}

static bool copy_nodes(struct copier *copier)
{
    const struct graph *graph = copier->graph;
    struct snapshot *snapshot = copier->snapshot;
    struct node **shown = allocate(copier, graph->nodes.count, sizeof(struct node *));

    snapshot->nodes = allocate(copier, graph->nodes.count, sizeof *snapshot->nodes);
    if (!shown || !snapshot->nodes)
        return false;
    for (struct table_link *link = table_next(&graph->nodes, NULL); link; link = table_next(&graph->nodes, link))
        CONTAINER_OF(link, struct node, link)->copy = NULL;
    for (struct edge *edge = next_shown_edge(graph, NULL); edge; edge = next_shown_edge(graph, edge)) {
        struct node *ends[] = {edge->source, edge->target};
        for (size_t side = 0; side < ARRAY_LENGTH(ends); side++) {
            if (!ends[side]->copy)
                shown[snapshot->node_count++] = ends[side];
            ends[side]->copy = snapshot->nodes; /* marks it as listed; `copy_node` sets the real value */
        }
    }
    qsort(shown, snapshot->node_count, sizeof(struct node *), compare_nodes);
    for (size_t index = 0; index < snapshot->node_count; index++)
        copy_node(copier, shown[index], &snapshot->nodes[index]);
    return true;
}

static struct snapshot_endpoint copy_endpoint(struct copier *copier, const struct endpoint *endpoint, struct slice name)
{
    struct snapshot_endpoint copy = {.name = {copy_slice(copier, name), name.length},
                                     .calls = endpoint->latency.count,
                                     .errors = endpoint->errors,
                                     .one_way = endpoint->one_way,
                                     .latency = copy_latency(copier, &endpoint->latency)};

    copier->failed |= !calls_out_export(endpoint, copier->snapshot, &copy.links);
    return copy;
}

static const struct snapshot_endpoint *copy_endpoints(struct copier *copier, const struct endpoint_list *list,
                                                      size_t *count)
{
    bool has_other = list->other.latency.count || list->other.one_way;
    struct snapshot_endpoint *endpoints = allocate(copier, list->count + has_other, sizeof *endpoints);

    if (!endpoints)
        return NULL;
    for (const struct endpoint *endpoint = list->first; endpoint; endpoint = endpoint->next)
        endpoints[(*count)++] = copy_endpoint(copier, endpoint, endpoint->name);
    if (!copier->failed)
        qsort(endpoints, *count, sizeof *endpoints, compare_endpoints);
    if (has_other)
        endpoints[(*count)++] = copy_endpoint(copier, &list->other, SLICE(SNAPSHOT_OTHER));
    return endpoints;
}

static const struct snapshot_status *copy_statuses(struct copier *copier, const struct status_list *list, size_t *count)
{
    struct snapshot_status *statuses = allocate(copier, list->count + (list->other_calls != 0), sizeof *statuses);

    if (!statuses)
        return NULL;
    for (const struct status *status = list->first; status; status = status->next)
        statuses[(*count)++] = (struct snapshot_status){copy_text(copier, status->code), status->calls};
    if (list->other_calls)
        statuses[(*count)++] = (struct snapshot_status){SNAPSHOT_OTHER, list->other_calls};
    qsort(statuses, *count, sizeof *statuses, compare_statuses);
    return statuses;
}

static void copy_protocols(struct copier *copier, const struct figures *figures, struct snapshot_edge *copy)
{
    while (copy->protocol_count < GRAPH_MAX_EDGE_PROTOCOLS && figures->protocols[copy->protocol_count].name)
        copy->protocol_count++;
    struct protocol_share *shares = allocate(copier, copy->protocol_count, sizeof *shares);

    for (size_t index = 0; shares && index < copy->protocol_count; index++) {
        size_t place = figures->protocols[index].name == copy->protocol ? 0 : index;
        memmove(shares + place + 1, shares + place, (index - place) * sizeof *shares);
        shares[place] = figures->protocols[index];
    }
    copy->protocols = shares;
}

static void copy_edge(struct copier *copier, const struct edge *edge, struct snapshot_edge *copy)
{
    const char *tls_unread = edge_tls_unread(edge);
    const char *login_error = edge->figures.login_error;

    *copy = (struct snapshot_edge){.source = edge->source->copy,
                                   .target = edge->target->copy,
                                   .transport = edge->transport,
                                   .port = edge->port,
                                   .tls = edge->tls,
                                   .path = copy_text(copier, edge->path),
                                   .hostname = copy_text(copier, edge_hostname(edge)),
                                   .protocol = edge_protocol(edge),
                                   .tls_unread = tls_unread ? copy_text(copier, tls_unread) : "",
                                   .login_error = login_error ? copy_text(copier, login_error) : "",
                                   .totals = edge->figures.totals,
                                   .latency = copy_latency(copier, &edge->figures.latency),
                                   .connect_latency = copy_latency(copier, &edge->figures.connect_latency)};
    memcpy(copy->id, edge->id, sizeof copy->id);
    copy->totals.open_connections = (uint64_t)MAX(edge->open_connections, 0);
    copy->totals.waiting += (uint64_t)MAX(edge->waiting, 0);
    copy_protocols(copier, &edge->figures, copy);
    copy->statuses = copy_statuses(copier, &edge->figures.statuses, &copy->status_count);
    copy->grpc_statuses = copy_statuses(copier, &edge->figures.grpc_statuses, &copy->grpc_status_count);
    copy->endpoints = copy_endpoints(copier, &edge->figures.endpoints, &copy->endpoint_count);
    copy->statements = copy_endpoints(copier, &edge->figures.statements, &copy->statement_count);
}

static bool copy_edges(struct copier *copier)
{
    const struct graph *graph = copier->graph;
    struct snapshot *snapshot = copier->snapshot;

    snapshot->edges = allocate(copier, graph->edges.count, sizeof *snapshot->edges);
    if (!snapshot->edges)
        return false;
    for (const struct edge *edge = next_shown_edge(graph, NULL); edge; edge = next_shown_edge(graph, edge))
        copy_edge(copier, edge, &snapshot->edges[snapshot->edge_count++]);
    qsort(snapshot->edges, snapshot->edge_count, sizeof *snapshot->edges, compare_edges);
    return !copier->failed;
}

/* Each part of the snapshot is smaller than the part of the graph that it copies, so one block holds it all. */
static size_t expected_bytes(const struct graph *graph)
{
    size_t bytes = graph->arena_used + graph->slab.used * sizeof(struct histogram_page) +
                   graph->edges.count * (sizeof(struct edge) + GRAPH_MAX_PATH);

    for (struct table_link *link = table_next(&graph->nodes, NULL); link; link = table_next(&graph->nodes, link))
        bytes += CONTAINER_OF(link, struct node, link)->size + sizeof(struct snapshot_node);
    return bytes;
}

struct snapshot *graph_snapshot(struct graph *graph, const char *backend, uint64_t start_ns, uint64_t end_ns)
{
    for (struct edge *edge = next_shown_edge(graph, NULL); edge; edge = next_shown_edge(graph, edge)) {
        endpoints_tidy(graph, &edge->figures.endpoints);
        endpoints_tidy(graph, &edge->figures.statements);
    }
    struct snapshot *snapshot = snapshot_create(expected_bytes(graph));
    struct copier copier = {.graph = graph, .snapshot = snapshot};

    if (!snapshot)
        return NULL;
    snapshot->start_ns = start_ns;
    snapshot->end_ns = end_ns;
    snapshot->watched_ns = time_between(start_ns, end_ns);
    snapshot->backend = copy_text(&copier, backend);
    snapshot->counters = *graph->counters;
    qsort(snapshot->counters.limits, snapshot->counters.limit_count, sizeof(struct limit_count), compare_names);
    qsort(snapshot->counters.unseen, snapshot->counters.unseen_count, COUNTER_NAME_SIZE, compare_names);
    if (copy_nodes(&copier) && copy_edges(&copier))
        return snapshot;
    snapshot_destroy(snapshot);
    return NULL;
}
