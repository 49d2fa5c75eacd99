#include <stdlib.h>

#include "base/macros.h"
#include "store/codec/codec.h"

#define MAX_NUMBER_BYTES 10

static bool reserve(struct encoding *out, size_t more)
{
    if (!out->failed && more > out->capacity - out->length) {
        size_t capacity = MAX(2 * out->capacity, out->length + more + KIB);
        char *data = realloc(out->data, capacity);
        out->failed = !data;
        if (data) {
            out->data = data;
            out->capacity = capacity;
        }
    }
    return !out->failed;
}

static void put_number(struct encoding *out, uint64_t number)
{
    if (!reserve(out, MAX_NUMBER_BYTES))
        return;
    for (; number >= 0x80; number >>= 7)
        out->data[out->length++] = (char)(number | 0x80);
    out->data[out->length++] = (char)number;
}

static void put_bytes(struct encoding *out, struct slice bytes)
{
    if (bytes.length && reserve(out, bytes.length)) {
        memcpy(out->data + out->length, bytes.data, bytes.length);
        out->length += bytes.length;
    }
}

static void put_slice(struct encoding *out, struct slice bytes)
{
    put_number(out, bytes.length);
    put_bytes(out, bytes);
}

static void put_text(struct encoding *out, const char *text)
{
    put_slice(out, slice_of(text));
}

static void put_latency(struct encoding *out, const struct latency *latency)
{
    uint64_t sum_bits;
    uint64_t bucket = 0;

    put_number(out, latency->count);
    if (!latency->count)
        return;
    put_number(out, latency->min_ns);
    put_number(out, latency->max_ns - latency->min_ns);
    /* A whole number's double ends in zeros, which the swap makes leading ones. */
    memcpy(&sum_bits, &latency->sum_ns, sizeof sum_bits);
    put_number(out, __builtin_bswap64(sum_bits));
    put_number(out, latency->bin_count);
    for (size_t index = 0; index < latency->bin_count; index++) {
        put_number(out, (uint64_t)latency->bins[index].bucket - bucket);
        put_number(out, latency->bins[index].count);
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

    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
        put_number(out, numbers[index]);
    put_latency(out, &edge->latency);
}

static void put_counters(struct encoding *out, const struct counters *counters)
{
    put_number(out, counters->lost_events);
    put_number(out, counters->gaps);
    put_number(out, counters->limit_count);
    for (size_t index = 0; index < counters->limit_count; index++) {
        put_text(out, counters->limits[index].name);
        put_number(out, counters->limits[index].count);
    }
    put_number(out, counters->unseen_count);
    for (size_t index = 0; index < counters->unseen_count; index++)
        put_text(out, counters->unseen[index]);
}

static void put_node(struct encoding *out, const struct snapshot_node *node)
{
    put_text(out, node->id);
    put_number(out, node->kind == NODE_ADDRESS);
    put_number(out, node->netns);
    put_text(out, node->name);
    put_text(out, node->user);
    put_text(out, node->unit);
    put_text(out, node->container);
    put_text(out, node->pod_uid);
    put_number(out, node->pids_truncated);
    put_number(out, node->pid_count);
    for (size_t index = 0; index < node->pid_count; index++)
        put_number(out, node->pids[index]);
    put_text(out, node->hostname);
}

static void put_statuses(struct encoding *out, const struct snapshot_status *statuses, size_t count)
{
    put_number(out, count);
    for (size_t index = 0; index < count; index++) {
        put_text(out, statuses[index].code);
        put_number(out, statuses[index].calls);
    }
}

static void put_edge(struct encoding *out, const struct snapshot *snapshot, const struct snapshot_edge *edge)
{
    put_text(out, edge->id);
    put_number(out, (uint64_t)(edge->source - snapshot->nodes));
    put_number(out, (uint64_t)(edge->target - snapshot->nodes));
    put_number(out, edge->transport);
    put_number(out, edge->port);
    put_number(out, edge->tls);
    put_text(out, edge->path);
    put_text(out, edge->protocol);
    put_figures(out, edge);
    put_number(out, edge->protocol_count);
    for (size_t index = 0; index < edge->protocol_count; index++) {
        put_text(out, edge->protocols[index].name);
        put_number(out, edge->protocols[index].calls);
        put_number(out, edge->protocols[index].bytes);
    }
    put_statuses(out, edge->statuses, edge->status_count);
    put_number(out, edge->endpoint_count);
    for (size_t index = 0; index < edge->endpoint_count; index++) {
        put_slice(out, edge->endpoints[index].name);
        put_number(out, edge->endpoints[index].calls);
        put_number(out, edge->endpoints[index].errors);
        put_latency(out, &edge->endpoints[index].latency);
    }
    put_statuses(out, edge->grpc_statuses, edge->grpc_status_count);
    put_text(out, edge->tls_unread);
}

void codec_write_snapshot(struct encoding *encoding, const struct snapshot *snapshot)
{
    put_bytes(encoding, CODEC_MARK);
    put_number(encoding, CODEC_LAYOUT);
    put_number(encoding, snapshot->start_ns);
    put_number(encoding, snapshot->end_ns);
    put_text(encoding, snapshot->backend);
    put_counters(encoding, &snapshot->counters);
    put_number(encoding, snapshot->node_count);
    for (size_t index = 0; index < snapshot->node_count; index++)
        put_node(encoding, &snapshot->nodes[index]);
    put_number(encoding, snapshot->edge_count);
    for (size_t index = 0; index < snapshot->edge_count; index++)
        put_edge(encoding, snapshot, &snapshot->edges[index]);
}

void codec_write_figures(struct encoding *encoding, const struct snapshot *snapshot)
{
    struct encoding figures = {0};

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        figures.length = 0;
        put_figures(&figures, &snapshot->edges[index]);
        put_text(encoding, snapshot->edges[index].id);
        put_slice(encoding, encoding_slice(&figures));
    }
    encoding->failed |= figures.failed;
    free(figures.data);
}
