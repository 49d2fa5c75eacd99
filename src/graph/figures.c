/* Adds calls and traffic to an edge. Nothing here allocates, except as the table of endpoints grows. */
#include "graph/lineage.h"
#include "graph/model.h"
#include "graph/trouble.h"
#include "talkmap/time.h"

#define UNKNOWN_PROTOCOL "unknown"

void *graph_take_from_arena(struct graph *graph, size_t size)
{
    void *block = graph->arena + graph->arena_used;

    graph->arena_used += roundup(size, sizeof(uint64_t));
    return memset(block, 0, size);
}

void edge_add_protocol(struct graph *graph, struct edge *edge, const char *name, uint64_t calls, uint64_t bytes)
{
    for (size_t index = 0; index < GRAPH_MAX_EDGE_PROTOCOLS; index++) {
        struct protocol_share *share = &edge->figures.protocols[index];
        if (!share->name)
            share->name = name;
        if (share->name == name || !strcmp(share->name, name)) {
            share->calls += calls;
            share->bytes += bytes;
            return;
        }
    }
    counters_hit_limit(graph->counters, LIMIT_EDGE_PROTOCOLS, 1);
}

static bool outweighs(const struct protocol_share *one, const struct protocol_share *other)
{
    if (one->calls != other->calls)
        return one->calls > other->calls;
    if (one->bytes != other->bytes)
        return one->bytes > other->bytes;
    return strcmp(one->name, other->name) < 0;
}

const char *edge_protocol(const struct edge *edge)
{
    const struct protocol_share *shares = edge->figures.protocols;
    const struct protocol_share *best = shares;

    if (!best->name)
        return edge->earlier_protocol ? edge->earlier_protocol : UNKNOWN_PROTOCOL;
    for (size_t index = 1; index < GRAPH_MAX_EDGE_PROTOCOLS && shares[index].name; index++) {
        if (outweighs(&shares[index], best))
            best = &shares[index];
    }
    return best->name;
}

const char *edge_tls_unread(const struct edge *edge)
{
    const struct edge_totals *totals = &edge->figures.totals;

    return totals->calls || totals->unanswered || totals->refused_logins ? NULL : edge->tls_unread;
}

/* Codes become JSON keys and labels, where two that differ only in invalid bytes would clash. */
static bool is_plain_code(struct slice code)
{
    for (size_t index = 0; index < code.length; index++) {
        if (code.data[index] < ' ' || code.data[index] > '~')
            return false;
    }
    return code.length && code.length <= GRAPH_MAX_STATUS_CODE && !slice_equals(code, SLICE(SNAPSHOT_OTHER));
}

static uint64_t *status_calls(struct graph *graph, const struct edge *edge, struct status_list *list, struct slice code)
{
    struct status **place = &list->first;

    while (*place && !slice_equals((struct slice){(*place)->code, (*place)->length}, code))
        place = &(*place)->next;
    struct status *status = *place;
    if (status) {
        *place = status->next;
    } else if (!is_plain_code(code)) {
        return &list->other_calls;
    } else if (list->count == GRAPH_MAX_EDGE_STATUSES ||
               graph->status_count >= edge_share_of(edge, GRAPH_MAX_STATUSES)) {
        counters_hit_limit(graph->counters, LIMIT_STATUS_CODES, 1);
        return &list->other_calls;
    } else {
        status = graph_take_from_arena(graph, sizeof *status);
        memcpy(status->code, code.data, code.length);
        status->length = code.length;
        list->count++;
        graph->status_count++;
    }
    status->next = list->first;
    list->first = status;
    return &status->calls;
}

/* False if its latency found no room. */
static bool add_to_endpoint(struct graph *graph, const struct edge *edge, struct endpoint_list *list, struct slice name,
                            const struct call *call)
{
    struct endpoint *endpoint = endpoints_take(graph, edge, list, name, call->error);

    endpoint->errors += call->error;
    if (graph->links_calls && list == &edge->figures.endpoints) {
        endpoint->linked_requests++;
        endpoint->linked_ns += time_between(call->start_ns, call->end_ns);
    }
    return histogram_add(&endpoint->latency, &graph->slab, time_between(call->start_ns, call->end_ns));
}

static void add_latency_and_endpoints(struct graph *graph, struct edge *edge, const struct call *call)
{
    struct figures *figures = &edge->figures;

    graph->slab.capacity = edge_share_of(edge, GRAPH_MAX_LATENCY_PAGES);
    bool binned = histogram_add(&figures->latency, &graph->slab, time_between(call->start_ns, call->end_ns));
    /* Endpoints get a lower cap, since an edge's percentiles matter more. */
    graph->slab.capacity = graph->slab.capacity / 4 * 3;
    binned &= add_to_endpoint(graph, edge, &figures->endpoints, call->endpoint, call);
    if (call->statement.length)
        binned &= add_to_endpoint(graph, edge, &figures->statements, call->statement, call);
    if (!binned)
        counters_hit_limit(graph->counters, LIMIT_LATENCY_MEMORY, 1);
}

static void note_login_error(struct graph *graph, struct edge *edge, struct slice message)
{
    struct figures *figures = &edge->figures;

    if (!message.length)
        return;
    if (!figures->login_error && graph->status_count + 3 > edge_share_of(edge, GRAPH_MAX_STATUSES)) {
        counters_hit_limit(graph->counters, LIMIT_STATUS_CODES, 1);
        return;
    }
    if (!figures->login_error) {
        figures->login_error = graph_take_from_arena(graph, GRAPH_MAX_LOGIN_ERROR + 1);
        graph->status_count += 3;
    }
    *(char *)mempcpy(figures->login_error, message.data, MIN(message.length, GRAPH_MAX_LOGIN_ERROR)) = '\0';
}

void graph_add_call(struct graph *graph, struct graph_edge *edge, const struct call *call)
{
    struct figures *figures = &edge->edge->figures;

    edge_add_protocol(graph, edge->edge, call->protocol ? call->protocol : UNKNOWN_PROTOCOL,
                      call->answered && !call->refused_login, 0);
    if (call->refused_login) {
        figures->totals.refused_logins++;
        note_login_error(graph, edge->edge, call->login_error);
        return;
    }
    if (!call->answered) {
        ++*(call->one_way ? &figures->totals.one_way : &figures->totals.unanswered);
        if (call->is_message)
            endpoints_take(graph, edge->edge, &figures->endpoints, call->endpoint, false)->one_way++;
        return;
    }
    figures->totals.calls++;
    figures->totals.errors += call->error;
    figures->totals.aborted += call->aborted;
    figures->totals.abandoned += call->abandoned;
    ++*status_calls(graph, edge->edge, &figures->statuses, call->status);
    if (call->grpc_status.length)
        ++*status_calls(graph, edge->edge, &figures->grpc_statuses, call->grpc_status);
    add_latency_and_endpoints(graph, edge->edge, call);
}

void graph_add_failure(struct graph_edge *edge, bool passed_on)
{
    struct edge_totals *totals = &edge->edge->figures.totals;

    ++*(passed_on ? &totals->failures_passed_on : &totals->failures_begun);
}

static void add_statuses(struct graph *graph, const struct edge *edge, struct status_list *list,
                         const struct snapshot_status *added, size_t count)
{
    for (size_t index = 0; index < count; index++)
        *status_calls(graph, edge, list, slice_of(added[index].code)) += added[index].calls;
}

/* False if a latency found no room. */
static bool merge_endpoints(struct graph *graph, const struct edge *edge, struct endpoint_list *list,
                            const struct snapshot_endpoint *added, size_t count)
{
    bool binned = true;

    for (size_t index = 0; index < count; index++) {
        struct endpoint *endpoint = endpoints_take(graph, edge, list, added[index].name, added[index].errors);
        lineage_note_added(graph, endpoint);
        endpoint->errors += added[index].errors;
        endpoint->one_way += added[index].one_way;
        calls_out_add(graph, endpoint, &added[index].links);
        binned &= histogram_merge(&endpoint->latency, &graph->slab, &added[index].latency);
    }
    return binned;
}

void edge_add_calls(struct graph *graph, struct edge *edge, const struct snapshot_edge *added)
{
    note_login_error(graph, edge, slice_of(added->login_error));
    add_statuses(graph, edge, &edge->figures.statuses, added->statuses, added->status_count);
    add_statuses(graph, edge, &edge->figures.grpc_statuses, added->grpc_statuses, added->grpc_status_count);
    graph->slab.capacity = edge_share_of(edge, GRAPH_MAX_LATENCY_PAGES);
    bool binned = histogram_merge(&edge->figures.latency, &graph->slab, &added->latency);
    graph->slab.capacity = graph->slab.capacity / 4 * 3; /* as in `add_latency_and_endpoints` */
    binned &= histogram_merge(&edge->figures.connect_latency, &graph->slab, &added->connect_latency);
    binned &= merge_endpoints(graph, edge, &edge->figures.endpoints, added->endpoints, added->endpoint_count);
    binned &= merge_endpoints(graph, edge, &edge->figures.statements, added->statements, added->statement_count);
    counters_hit_limit(graph->counters, LIMIT_LATENCY_MEMORY, !binned);
}

static void add_connect(struct graph *graph, struct edge *edge, uint64_t duration_ns)
{
    graph->slab.capacity = edge_share_of(edge, GRAPH_MAX_LATENCY_PAGES) / 4 * 3; /* as for endpoints */
    if (!histogram_add(&edge->figures.connect_latency, &graph->slab, duration_ns))
        counters_hit_limit(graph->counters, LIMIT_LATENCY_MEMORY, 1);
}

void graph_add_traffic(struct graph *graph, struct graph_edge *edge, const struct traffic *traffic)
{
    struct figures *figures = &edge->edge->figures;
    uint64_t bytes = traffic->request_bytes + traffic->response_bytes;

    if (traffic->protocol || bytes)
        edge_add_protocol(graph, edge->edge, traffic->protocol ? traffic->protocol : UNKNOWN_PROTOCOL, 0, bytes);
    edge->edge->tls |= traffic->tls;
    if (traffic->tls_unread)
        edge->edge->tls_unread = traffic->tls_unread;
    edge->edge->open_connections += traffic->open_connections;
    edge->edge->waiting += traffic->waiting;
    if (traffic->connect_ns)
        add_connect(graph, edge->edge, traffic->connect_ns);
    figures->totals.waiting += traffic->left_waiting;
    figures->totals.slow_connects += traffic->slow_connects;
    figures->totals.resets += traffic->resets;
    figures->totals.request_bytes += traffic->request_bytes;
    figures->totals.response_bytes += traffic->response_bytes;
    figures->totals.connections += traffic->connections;
    figures->totals.failed_connects += traffic->failed_connects;
    figures->totals.retransmits += traffic->retransmits;
    figures->totals.rtt_sum_ns += traffic->rtt_sum_ns;
    figures->totals.rtt_count += traffic->rtt_count;
}

bool edge_has_figures(const struct edge *edge)
{
    const struct edge_totals *totals = &edge->figures.totals;

    return edge->open_connections > 0 || edge->waiting > 0 || totals->connections || totals->calls || totals->one_way ||
           totals->request_bytes || totals->response_bytes || totals->retransmits || totals->resets ||
           totals->failures_begun || totals->failures_passed_on || trouble_count(totals);
}

void edge_clear_figures(struct graph *graph, struct edge *edge)
{
    endpoints_forget(graph, &edge->figures.endpoints);
    endpoints_forget(graph, &edge->figures.statements);
    edge->tls_unread = edge_tls_unread(edge);
    edge->earlier_protocol = edge_protocol(edge);
    edge->figures = (struct figures){0};
}
