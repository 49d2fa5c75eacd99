/* What each endpoint calls while it serves its requests. */
#include <stdlib.h>

#include "graph/model.h"

static const struct call_out OTHER = {SNAPSHOT_OTHER, {SNAPSHOT_OTHER, sizeof SNAPSHOT_OTHER - 1}, 0, 0};

static struct outgoing *find(const struct endpoint *endpoint, const struct call_out *out, size_t *count)
{
    *count = 0;
    for (struct outgoing *known = endpoint->calls_out; known; known = known->next, ++*count) {
        if (slice_equals(known->out.endpoint, out->endpoint) && !strcmp(known->edge_id, out->edge_id))
            return known;
    }
    return NULL;
}

/* NULL at the graph's cap. */
static struct outgoing *create(struct graph *graph, struct endpoint *endpoint, const struct call_out *out)
{
    if (!graph->calls_out)
        graph->calls_out = reallocarray(NULL, GRAPH_MAX_CALLS_OUT, sizeof *graph->calls_out);
    if (!graph->calls_out || graph->calls_out_used == GRAPH_MAX_CALLS_OUT)
        return NULL;
    struct outgoing *made = &graph->calls_out[graph->calls_out_used++];
    *made = (struct outgoing){.next = endpoint->calls_out,
                              .out = {.edge_id = made->edge_id, .endpoint = {made->endpoint, out->endpoint.length}}};
    memcpy(made->edge_id, out->edge_id, strnlen(out->edge_id, SNAPSHOT_ID_SIZE - 1));
    if (out->endpoint.length)
        memcpy(made->endpoint, out->endpoint.data, out->endpoint.length);
    return endpoint->calls_out = made;
}

static void add(struct graph *graph, struct endpoint *endpoint, struct call_out out)
{
    size_t count;

    out.endpoint = slice_head(out.endpoint, GRAPH_MAX_ENDPOINT_NAME);
    struct outgoing *known = find(endpoint, &out, &count);
    if (!known && count < GRAPH_MAX_ENDPOINT_CALLS_OUT)
        known = create(graph, endpoint, &out);
    if (!known) {
        counters_hit_limit(graph->counters, LIMIT_CALLS_OUT, out.calls);
        known = find(endpoint, &OTHER, &count);
        known = known ? known : create(graph, endpoint, &OTHER);
    }
    if (known) {
        known->out.calls += out.calls;
        known->out.time_ns += out.time_ns;
    }
}

void graph_add_call_out(struct graph *graph, struct graph_edge *edge, struct slice endpoint, const struct call_out *out)
{
    struct endpoint_list *list = &edge->edge->figures.endpoints;
    struct endpoint *found = endpoints_find(graph, list, slice_head(endpoint, GRAPH_MAX_ENDPOINT_NAME));

    if (found || list->latest == &list->other)
        add(graph, found ? found : &list->other, *out);
}

void calls_out_add(struct graph *graph, struct endpoint *endpoint, const struct endpoint_links *links)
{
    endpoint->linked_requests += links->requests;
    endpoint->linked_ns += links->time_ns;
    for (size_t index = 0; index < links->count; index++)
        add(graph, endpoint, links->calls_out[index]);
}

void calls_out_move(struct graph *graph, struct endpoint *from, struct endpoint *heir)
{
    heir->linked_requests += from->linked_requests;
    heir->linked_ns += from->linked_ns;
    for (const struct outgoing *moved = from->calls_out; moved; moved = moved->next)
        add(graph, heir, moved->out);
}

static int compare_calls_out(const void *left, const void *right)
{
    const struct call_out *one = left;
    const struct call_out *other = right;
    int order = COMPARE(other->time_ns, one->time_ns);

    order = order ? order : strcmp(one->edge_id, other->edge_id);
    return order ? order : strcmp(one->endpoint.data, other->endpoint.data);
}

bool calls_out_export(const struct endpoint *endpoint, struct snapshot *snapshot, struct endpoint_links *links)
{
    size_t count = 0;

    *links = (struct endpoint_links){.requests = endpoint->linked_requests, .time_ns = endpoint->linked_ns};
    for (const struct outgoing *known = endpoint->calls_out; known; known = known->next)
        count++;
    if (!count)
        return true;
    struct call_out *copies = snapshot_allocate(snapshot, count * sizeof *copies);
    for (const struct outgoing *known = endpoint->calls_out; copies && known; known = known->next) {
        struct call_out *copy = &copies[links->count++];
        *copy = known->out;
        copy->edge_id = snapshot_copy(snapshot, slice_of(known->edge_id));
        copy->endpoint.data = snapshot_copy(snapshot, known->out.endpoint);
        if (!copy->edge_id || !copy->endpoint.data)
            return false;
    }
    if (copies)
        qsort(copies, count, sizeof *copies, compare_calls_out);
    links->calls_out = copies;
    return copies != NULL;
}
