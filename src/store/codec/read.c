#include <math.h>

#include "base/macros.h"
#include "store/codec/codec.h"

_Static_assert(TRANSPORT_TCP == 0 && TRANSPORT_UDP == 1 && TRANSPORT_UNIX == 2, "these numbers are stored");

/* After a failure no bytes are left, so every number reads as 0 and every text as empty. */
struct reader {
    struct slice rest;
    struct snapshot *snapshot;
    uint64_t layout;
    bool failed;
    bool no_memory;
};

static uint64_t fail(struct reader *in)
{
    in->failed = true;
    in->rest.length = 0;
    return 0;
}

static inline uint64_t take_number(struct reader *in)
{
    uint64_t number = 0;

    for (unsigned shift = 0; in->rest.length && shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)*in->rest.data++;
        in->rest.length--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return fail(in);
}

static uint64_t take_at_most(struct reader *in, uint64_t most)
{
    uint64_t number = take_number(in);

    return number <= most ? number : fail(in);
}

/* Of things that take a byte or more each. */
static size_t take_count(struct reader *in, size_t most)
{
    size_t count = take_at_most(in, most);

    return count <= in->rest.length ? count : fail(in);
}

static struct slice take_slice(struct reader *in)
{
    size_t length = take_count(in, SIZE_MAX);
    struct slice bytes = slice_head(in->rest, length);

    in->rest = slice_skip(in->rest, length);
    return bytes;
}

static const char *keep(struct reader *in, struct slice bytes)
{
    const char *copy = snapshot_copy(in->snapshot, bytes);

    if (copy)
        return copy;
    in->no_memory = true;
    fail(in);
    return "";
}

static const char *take_text(struct reader *in)
{
    return keep(in, take_slice(in));
}

static void take_name(struct reader *in, char *name, size_t size)
{
    struct slice bytes = take_slice(in);

    memset(name, 0, size);
    if (bytes.length >= size)
        fail(in);
    else if (bytes.length)
        memcpy(name, bytes.data, bytes.length);
}

static void *take_array(struct reader *in, size_t *count, size_t most, size_t size)
{
    *count = take_count(in, most);
    void *array = snapshot_allocate(in->snapshot, *count * size);
    if (!array) {
        in->no_memory = true;
        *count = fail(in);
    }
    return array;
}

/* With no `bins` they go into the snapshot. */
static struct latency take_latency(struct reader *in, struct latency_bin *bins)
{
    struct latency latency = {.count = take_number(in)};
    uint64_t bucket = 0;

    if (!latency.count)
        return latency;
    latency.min_ns = take_number(in);
    latency.max_ns = latency.min_ns + take_number(in);
    uint64_t sum_bits = __builtin_bswap64(take_number(in));
    memcpy(&latency.sum_ns, &sum_bits, sizeof sum_bits);
    if (!isfinite(latency.sum_ns) || latency.sum_ns < 0)
        fail(in);
    if (bins)
        latency.bin_count = take_count(in, CODEC_MAX_BINS);
    else
        bins = take_array(in, &latency.bin_count, CODEC_MAX_BINS, sizeof *bins);
    for (size_t index = 0; index < latency.bin_count; index++) {
        bucket += take_at_most(in, CODEC_MAX_BINS - 1 - bucket);
        bins[index] = (struct latency_bin){(uint16_t)bucket, take_number(in) & (UINT64_MAX >> 16)};
    }
    latency.bins = bins;
    return latency;
}

static void take_totals(struct reader *in, struct edge_totals *totals)
{
    uint64_t *numbers[] = {&totals->connections,   &totals->open_connections, &totals->failed_connects,
                           &totals->retransmits,   &totals->rtt_sum_ns,       &totals->rtt_count,
                           &totals->calls,         &totals->errors,           &totals->unanswered,
                           &totals->request_bytes, &totals->response_bytes};

    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
        *numbers[index] = take_number(in);
}

static void take_counters(struct reader *in, struct counters *counters)
{
    counters->lost_events = take_number(in);
    counters->gaps = take_number(in);
    counters->limit_count = take_count(in, COUNTERS_MAX_LIMITS);
    for (size_t index = 0; index < counters->limit_count; index++) {
        take_name(in, counters->limits[index].name, COUNTER_NAME_SIZE);
        counters->limits[index].count = take_number(in);
    }
    counters->unseen_count = take_count(in, COUNTERS_MAX_UNSEEN);
    for (size_t index = 0; index < counters->unseen_count; index++)
        take_name(in, counters->unseen[index], COUNTER_NAME_SIZE);
}

static void take_node(struct reader *in, struct snapshot_node *node)
{
    take_name(in, node->id, sizeof node->id);
    node->kind = take_at_most(in, 1) ? NODE_ADDRESS : NODE_PROCESS;
    node->netns = (uint32_t)take_at_most(in, UINT32_MAX);
    node->name = take_text(in);
    node->user = take_text(in);
    node->unit = take_text(in);
    node->container = take_text(in);
    node->pod_uid = take_text(in);
    node->pids_truncated = take_at_most(in, 1);
    uint32_t *pids = take_array(in, &node->pid_count, SNAPSHOT_MAX_PIDS, sizeof *pids);
    for (size_t index = 0; index < node->pid_count; index++)
        pids[index] = (uint32_t)take_at_most(in, UINT32_MAX);
    node->pids = pids;
    node->hostname = in->layout >= 2 ? take_text(in) : "";
}

static const struct snapshot_node *take_end(struct reader *in)
{
    uint64_t index = take_number(in);

    return in->snapshot->nodes + (index < in->snapshot->node_count ? index : fail(in));
}

static const struct snapshot_status *take_statuses(struct reader *in, size_t *count)
{
    struct snapshot_status *statuses = take_array(in, count, UINT16_MAX, sizeof *statuses);

    for (size_t index = 0; index < *count; index++) {
        statuses[index].code = take_text(in);
        statuses[index].calls = take_number(in);
    }
    return statuses;
}

static void take_breakdowns(struct reader *in, struct snapshot_edge *edge)
{
    struct protocol_share *protocols = take_array(in, &edge->protocol_count, UINT16_MAX, sizeof *protocols);
    for (size_t index = 0; index < edge->protocol_count; index++) {
        protocols[index].name = take_text(in);
        protocols[index].calls = take_number(in);
        protocols[index].bytes = take_number(in);
    }
    edge->statuses = take_statuses(in, &edge->status_count);
    struct snapshot_endpoint *endpoints = take_array(in, &edge->endpoint_count, UINT16_MAX, sizeof *endpoints);
    for (size_t index = 0; index < edge->endpoint_count; index++) {
        struct slice name = take_slice(in);
        endpoints[index].name = (struct slice){keep(in, name), name.length};
        endpoints[index].calls = take_number(in);
        endpoints[index].errors = take_number(in);
        endpoints[index].latency = take_latency(in, NULL);
    }
    edge->protocols = protocols;
    edge->endpoints = endpoints;
}

static void take_edge(struct reader *in, struct snapshot_edge *edge)
{
    *edge = (struct snapshot_edge){.tls_unread = ""};
    take_name(in, edge->id, sizeof edge->id);
    edge->source = take_end(in);
    edge->target = take_end(in);
    edge->transport = (enum transport)take_at_most(in, TRANSPORT_UNIX);
    edge->port = (uint16_t)take_at_most(in, UINT16_MAX);
    edge->tls = take_at_most(in, 1);
    edge->path = take_text(in);
    edge->protocol = take_text(in);
    take_totals(in, &edge->totals);
    edge->latency = take_latency(in, NULL);
    take_breakdowns(in, edge);
    if (in->layout >= 2) {
        edge->grpc_statuses = take_statuses(in, &edge->grpc_status_count);
        edge->tls_unread = take_text(in);
    }
}

static uint64_t take_layout(struct reader *in)
{
    if (!slice_starts_with(in->rest, CODEC_MARK))
        return 1;
    in->rest = slice_skip(in->rest, CODEC_MARK.length);
    return take_at_most(in, CODEC_LAYOUT);
}

struct snapshot *codec_read_snapshot(struct slice bytes, bool *no_memory)
{
    struct snapshot *snapshot = snapshot_create(4 * bytes.length);
    struct reader in = {.rest = bytes, .snapshot = snapshot};

    *no_memory = !snapshot;
    if (!snapshot)
        return NULL;
    in.layout = take_layout(&in);
    snapshot->start_ns = take_number(&in);
    snapshot->end_ns = take_number(&in);
    snapshot->backend = take_text(&in);
    take_counters(&in, &snapshot->counters);
    snapshot->nodes = take_array(&in, &snapshot->node_count, MIB, sizeof *snapshot->nodes);
    for (size_t index = 0; index < snapshot->node_count && !in.failed; index++)
        take_node(&in, &snapshot->nodes[index]);
    snapshot->edges = take_array(&in, &snapshot->edge_count, MIB, sizeof *snapshot->edges);
    for (size_t index = 0; index < snapshot->edge_count && !in.failed; index++)
        take_edge(&in, &snapshot->edges[index]);
    if (!in.failed && !in.rest.length)
        return snapshot;
    *no_memory = in.no_memory;
    snapshot_destroy(snapshot);
    return NULL;
}

bool codec_find_figures(struct slice bytes, struct slice edge_id, struct edge_figures *figures)
{
    struct reader in = {.rest = bytes};

    while (in.rest.length) {
        struct slice id = take_slice(&in);
        struct reader entry = {.rest = take_slice(&in)};
        if (slice_equals(id, edge_id)) {
            take_totals(&entry, &figures->totals);
            figures->latency = take_latency(&entry, figures->bins);
            return !entry.failed;
        }
    }
    return false;
}
