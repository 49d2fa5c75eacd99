#include <stdlib.h>

#include "base/macros.h"
#include "store/codec/codec.h"

static void put_latency(struct encoding *out, const struct latency *latency)
{
    uint64_t sum_bits;
    uint64_t bucket = 0;

    encode_number(out, latency->count);
    if (!latency->count)
        return;
    encode_number(out, latency->min_ns);
    encode_number(out, latency->max_ns - latency->min_ns);
    /* The low bytes of a double that holds a whole number are zeros, so swapped it makes a short varint. */
    memcpy(&sum_bits, &latency->sum_ns, sizeof sum_bits);
    encode_number(out, __builtin_bswap64(sum_bits));
    encode_number(out, latency->bin_count);
    for (size_t index = 0; index < latency->bin_count; index++) {
        encode_number(out, (uint64_t)latency->bins[index].bucket - bucket);
        encode_number(out, latency->bins[index].count);
        bucket = latency->bins[index].bucket;
    }
}

static void put_figures(struct encoding *out, const struct snapshot_edge *edge)
{
    const struct edge_totals *totals = &edge->totals;
    const uint64_t numbers[] = {totals->connections,   totals->open_connections, totals->failed_connects,
                                totals->retransmits,   totals->rtt_sum_ns,       totals->rtt_count,
                                totals->calls,         totals->errors,           totals->unanswered,
                                totals->request_bytes, totals->response_bytes};
    const uint64_t further[] = {totals->one_way,        totals->aborted,        totals->abandoned,
                                totals->refused_logins, totals->waiting,        totals->resets,
                                totals->slow_connects,  totals->failures_begun, totals->failures_passed_on};

    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
        encode_number(out, numbers[index]);
    put_latency(out, &edge->latency);
    /* Further totals come as a list. A reader skips those that it doesn't know, so adding one needs no new layout. */
    encode_number(out, ARRAY_LENGTH(further));
    for (size_t index = 0; index < ARRAY_LENGTH(further); index++)
        encode_number(out, further[index]);
    put_latency(out, &edge->connect_latency);
}

static void put_counters(struct encoding *out, const struct counters *counters)
{
    encode_number(out, counters->lost_events);
    encode_number(out, counters->gaps);
    encode_number(out, counters->limit_count);
    for (size_t index = 0; index < counters->limit_count; index++) {
        encode_text(out, counters->limits[index].name);
        encode_number(out, counters->limits[index].count);
    }
    encode_number(out, counters->unseen_count);
    for (size_t index = 0; index < counters->unseen_count; index++)
        encode_text(out, counters->unseen[index]);
}

static void put_usage(struct encoding *out, const struct node_usage *usage)
{
    encode_number(out, usage->cpu_ns);
    encode_number(out, usage->measured_ns);
    encode_number(out, usage->since_ns);
    encode_number(out, usage->resident_bytes);
}

static void put_node(struct encoding *out, const struct snapshot_node *node)
{
    encode_text(out, node->id);
    encode_number(out, node->kind == NODE_ADDRESS);
    encode_number(out, node->netns);
    encode_text(out, node->name);
    encode_text(out, node->user);
    encode_text(out, node->unit);
    encode_text(out, node->container);
    encode_text(out, node->pod_uid);
    encode_number(out, node->pids_truncated);
    encode_number(out, node->pid_count);
    for (size_t index = 0; index < node->pid_count; index++)
        encode_number(out, node->pids[index]);
    encode_text(out, node->hostname);
    encode_text(out, strcmp(node->service, node->name) ? node->service : "");
    put_usage(out, &node->usage);
}

static void put_statuses(struct encoding *out, const struct snapshot_status *statuses, size_t count)
{
    encode_number(out, count);
    for (size_t index = 0; index < count; index++) {
        encode_text(out, statuses[index].code);
        encode_number(out, statuses[index].calls);
    }
}

static void put_endpoints(struct encoding *out, const struct snapshot_endpoint *endpoints, size_t count)
{
    encode_number(out, count);
    for (size_t index = 0; index < count; index++) {
        encode_slice(out, endpoints[index].name);
        encode_number(out, endpoints[index].calls);
        encode_number(out, endpoints[index].errors);
        put_latency(out, &endpoints[index].latency);
        encode_number(out, endpoints[index].one_way);
    }
}

static void put_edge(struct encoding *out, const struct snapshot *snapshot, const struct snapshot_edge *edge)
{
    encode_text(out, edge->id);
    encode_number(out, (uint64_t)(edge->source - snapshot->nodes));
    encode_number(out, (uint64_t)(edge->target - snapshot->nodes));
    encode_number(out, edge->transport);
    encode_number(out, edge->port);
    encode_number(out, edge->tls);
    encode_text(out, edge->path);
    encode_text(out, edge->protocol);
    put_figures(out, edge);
    encode_number(out, edge->protocol_count);
    for (size_t index = 0; index < edge->protocol_count; index++) {
        encode_text(out, edge->protocols[index].name);
        encode_number(out, edge->protocols[index].calls);
        encode_number(out, edge->protocols[index].bytes);
    }
    put_statuses(out, edge->statuses, edge->status_count);
    put_endpoints(out, edge->endpoints, edge->endpoint_count);
    put_statuses(out, edge->grpc_statuses, edge->grpc_status_count);
    encode_text(out, edge->tls_unread);
    encode_text(out, edge->login_error);
    encode_text(out, edge->hostname);
    put_endpoints(out, edge->statements, edge->statement_count);
}

static bool has_links(const struct snapshot *snapshot)
{
    for (const struct snapshot_edge *edge = snapshot->edges; edge < snapshot->edges + snapshot->edge_count; edge++) {
        for (size_t index = 0; index < edge->endpoint_count; index++) {
            if (edge->endpoints[index].links.requests)
                return true;
        }
    }
    return false;
}

static void put_links(struct encoding *out, const struct endpoint_links *links)
{
    encode_number(out, links->requests);
    encode_number(out, links->time_ns);
    encode_number(out, links->count);
    for (size_t index = 0; index < links->count; index++) {
        encode_text(out, links->calls_out[index].edge_id);
        encode_slice(out, links->calls_out[index].endpoint);
        encode_number(out, links->calls_out[index].calls);
        encode_number(out, links->calls_out[index].time_ns);
    }
}

/* They end a snapshot, and only one in which calls were linked. */
static void put_all_links(struct encoding *out, const struct snapshot *snapshot)
{
    for (const struct snapshot_edge *edge = snapshot->edges; edge < snapshot->edges + snapshot->edge_count; edge++) {
        for (size_t index = 0; index < edge->endpoint_count; index++)
            put_links(out, &edge->endpoints[index].links);
    }
}

void codec_write_snapshot(struct encoding *encoding, const struct snapshot *snapshot)
{
    encode_bytes(encoding, CODEC_MARK);
    encode_number(encoding, CODEC_LAYOUT);
    encode_number(encoding, snapshot->start_ns);
    encode_number(encoding, snapshot->end_ns);
    encode_number(encoding, snapshot->watched_ns);
    encode_text(encoding, snapshot->backend);
    put_counters(encoding, &snapshot->counters);
    encode_number(encoding, snapshot->node_count);
    for (size_t index = 0; index < snapshot->node_count; index++)
        put_node(encoding, &snapshot->nodes[index]);
    encode_number(encoding, snapshot->edge_count);
    for (size_t index = 0; index < snapshot->edge_count; index++)
        put_edge(encoding, snapshot, &snapshot->edges[index]);
    encode_number(encoding, snapshot->off_map_count);
    for (size_t index = 0; index < snapshot->off_map_count; index++) {
        encode_text(encoding, snapshot->off_map[index].id);
        put_usage(encoding, &snapshot->off_map[index].usage);
    }
    if (has_links(snapshot))
        put_all_links(encoding, snapshot);
}

void codec_write_figures(struct encoding *encoding, const struct snapshot *snapshot)
{
    struct encoding figures = {0};

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        figures.length = 0;
        put_figures(&figures, &snapshot->edges[index]);
        encode_text(encoding, snapshot->edges[index].id);
        encode_slice(encoding, encoding_slice(&figures));
    }
    encoding->failed |= figures.failed;
    free(figures.data);
}
