#include <math.h>

#include "base/macros.h"
#include "store/codec/codec.h"
#include "talkmap/time.h"

_Static_assert(TRANSPORT_TCP == 0 && TRANSPORT_UDP == 1 && TRANSPORT_UNIX == 2, "these numbers are stored");

struct reader {
    struct decoding bytes;
    struct snapshot *snapshot;
    uint64_t layout;
    bool no_memory;
};

static const char *keep(struct reader *in, struct slice bytes)
{
    const char *copy = snapshot_copy(in->snapshot, bytes);

    if (copy)
        return copy;
    in->no_memory = true;
    decode_fail(&in->bytes);
    return "";
}

static const char *take_text(struct reader *in)
{
    return keep(in, decode_slice(&in->bytes, SIZE_MAX));
}

static void *take_array(struct reader *in, size_t *count, size_t most, size_t size)
{
    *count = decode_count(&in->bytes, most);
    void *array = snapshot_allocate(in->snapshot, *count * size);
    if (!array) {
        in->no_memory = true;
        *count = decode_fail(&in->bytes);
    }
    return array;
}

/* If `bins` is NULL, they are allocated in the snapshot. */
static struct latency take_latency(struct reader *in, struct latency_bin *bins)
{
    struct latency latency = {.count = decode_number(&in->bytes)};
    uint64_t bucket = 0;

    if (!latency.count)
        return latency;
    latency.min_ns = decode_number(&in->bytes);
    latency.max_ns = latency.min_ns + decode_number(&in->bytes);
    uint64_t sum_bits = __builtin_bswap64(decode_number(&in->bytes));
    memcpy(&latency.sum_ns, &sum_bits, sizeof sum_bits);
    if (!isfinite(latency.sum_ns) || latency.sum_ns < 0)
        decode_fail(&in->bytes);
    if (bins)
        latency.bin_count = decode_count(&in->bytes, CODEC_MAX_BINS);
    else
        bins = take_array(in, &latency.bin_count, CODEC_MAX_BINS, sizeof *bins);
    for (size_t index = 0; index < latency.bin_count; index++) {
        bucket += decode_at_most(&in->bytes, CODEC_MAX_BINS - 1 - bucket);
        bins[index] = (struct latency_bin){(uint16_t)bucket, decode_number(&in->bytes) & (UINT64_MAX >> 16)};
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

    *totals = (struct edge_totals){0};
    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
        *numbers[index] = decode_number(&in->bytes);
}

static void take_further_totals(struct reader *in, struct edge_totals *totals)
{
    uint64_t *numbers[] = {&totals->one_way,        &totals->aborted,        &totals->abandoned,
                           &totals->refused_logins, &totals->waiting,        &totals->resets,
                           &totals->slow_connects,  &totals->failures_begun, &totals->failures_passed_on};
    uint64_t count = decode_at_most(&in->bytes, UINT8_MAX);

    for (size_t index = 0; index < count; index++) {
        uint64_t number = decode_number(&in->bytes);
        if (index < ARRAY_LENGTH(numbers))
            *numbers[index] = number;
    }
}

static void take_counters(struct reader *in, struct counters *counters)
{
    counters->lost_events = decode_number(&in->bytes);
    counters->gaps = decode_number(&in->bytes);
    counters->limit_count = decode_count(&in->bytes, COUNTERS_MAX_LIMITS);
    for (size_t index = 0; index < counters->limit_count; index++) {
        decode_text(&in->bytes, counters->limits[index].name, COUNTER_NAME_SIZE);
        counters->limits[index].count = decode_number(&in->bytes);
    }
    counters->unseen_count = decode_count(&in->bytes, COUNTERS_MAX_UNSEEN);
    for (size_t index = 0; index < counters->unseen_count; index++)
        decode_text(&in->bytes, counters->unseen[index], COUNTER_NAME_SIZE);
}

static void take_usage(struct reader *in, struct node_usage *usage)
{
    usage->cpu_ns = decode_number(&in->bytes);
    usage->measured_ns = decode_number(&in->bytes);
    usage->since_ns = decode_number(&in->bytes);
    usage->resident_bytes = decode_number(&in->bytes);
}

static void take_node(struct reader *in, struct snapshot_node *node)
{
    decode_text(&in->bytes, node->id, sizeof node->id);
    node->kind = decode_at_most(&in->bytes, 1) ? NODE_ADDRESS : NODE_PROCESS;
    node->netns = (uint32_t)decode_at_most(&in->bytes, UINT32_MAX);
    node->name = take_text(in);
    node->user = take_text(in);
    node->unit = take_text(in);
    node->container = take_text(in);
    node->pod_uid = take_text(in);
    node->pids_truncated = decode_at_most(&in->bytes, 1);
    uint32_t *pids = take_array(in, &node->pid_count, SNAPSHOT_MAX_PIDS, sizeof *pids);
    for (size_t index = 0; index < node->pid_count; index++)
        pids[index] = (uint32_t)decode_at_most(&in->bytes, UINT32_MAX);
    node->pids = pids;
    node->hostname = in->layout >= 2 ? take_text(in) : "";
    const char *service = in->layout >= 3 ? take_text(in) : "";
    node->service = *service ? service : node->name;
    node->usage = (struct node_usage){0};
    if (in->layout >= 3)
        take_usage(in, &node->usage);
}

static void take_off_map(struct reader *in, struct snapshot *snapshot)
{
    snapshot->off_map = take_array(in, &snapshot->off_map_count, MIB, sizeof *snapshot->off_map);
    for (size_t index = 0; index < snapshot->off_map_count && !in->bytes.failed; index++) {
        decode_text(&in->bytes, snapshot->off_map[index].id, SNAPSHOT_ID_SIZE);
        take_usage(in, &snapshot->off_map[index].usage);
    }
}

static const struct snapshot_node *take_end(struct reader *in)
{
    uint64_t index = decode_number(&in->bytes);

    return in->snapshot->nodes + (index < in->snapshot->node_count ? index : decode_fail(&in->bytes));
}

static const struct snapshot_status *take_statuses(struct reader *in, size_t *count)
{
    struct snapshot_status *statuses = take_array(in, count, UINT16_MAX, sizeof *statuses);

    for (size_t index = 0; index < *count; index++) {
        statuses[index].code = take_text(in);
        statuses[index].calls = decode_number(&in->bytes);
    }
    return statuses;
}

static const struct snapshot_endpoint *take_endpoints(struct reader *in, size_t *count)
{
    struct snapshot_endpoint *endpoints = take_array(in, count, UINT16_MAX, sizeof *endpoints);

    for (size_t index = 0; index < *count; index++) {
        struct slice name = decode_slice(&in->bytes, SIZE_MAX);
        endpoints[index].name = (struct slice){keep(in, name), name.length};
        endpoints[index].calls = decode_number(&in->bytes);
        endpoints[index].errors = decode_number(&in->bytes);
        endpoints[index].latency = take_latency(in, NULL);
        endpoints[index].one_way = in->layout >= 3 ? decode_number(&in->bytes) : 0;
        endpoints[index].links = (struct endpoint_links){0};
    }
    return endpoints;
}

static void take_breakdowns(struct reader *in, struct snapshot_edge *edge)
{
    struct protocol_share *protocols = take_array(in, &edge->protocol_count, UINT16_MAX, sizeof *protocols);
    for (size_t index = 0; index < edge->protocol_count; index++) {
        protocols[index].name = take_text(in);
        protocols[index].calls = decode_number(&in->bytes);
        protocols[index].bytes = decode_number(&in->bytes);
    }
    edge->statuses = take_statuses(in, &edge->status_count);
    edge->protocols = protocols;
    edge->endpoints = take_endpoints(in, &edge->endpoint_count);
}

static void take_edge(struct reader *in, struct snapshot_edge *edge)
{
    *edge = (struct snapshot_edge){.tls_unread = "", .login_error = ""};
    decode_text(&in->bytes, edge->id, sizeof edge->id);
    edge->source = take_end(in);
    edge->target = take_end(in);
    edge->transport = (enum transport)decode_at_most(&in->bytes, TRANSPORT_UNIX);
    edge->port = (uint16_t)decode_at_most(&in->bytes, UINT16_MAX);
    edge->tls = decode_at_most(&in->bytes, 1);
    edge->path = take_text(in);
    edge->protocol = take_text(in);
    take_totals(in, &edge->totals);
    edge->latency = take_latency(in, NULL);
    if (in->layout >= 3) {
        take_further_totals(in, &edge->totals);
        edge->connect_latency = take_latency(in, NULL);
    }
    take_breakdowns(in, edge);
    if (in->layout >= 2) {
        edge->grpc_statuses = take_statuses(in, &edge->grpc_status_count);
        edge->tls_unread = take_text(in);
    }
    if (in->layout >= 3) {
        edge->login_error = take_text(in);
        edge->hostname = take_text(in);
        edge->statements = take_endpoints(in, &edge->statement_count);
    } else if (!in->bytes.failed) {
        edge->hostname = edge->target->hostname;
    }
}

static struct endpoint_links take_links(struct reader *in)
{
    struct endpoint_links links = {.requests = decode_number(&in->bytes)};

    links.time_ns = decode_number(&in->bytes);
    struct call_out *calls_out = take_array(in, &links.count, UINT16_MAX, sizeof *calls_out);
    for (size_t index = 0; index < links.count; index++) {
        calls_out[index].edge_id = keep(in, decode_slice(&in->bytes, SNAPSHOT_ID_SIZE - 1));
        struct slice name = decode_slice(&in->bytes, SIZE_MAX);
        calls_out[index].endpoint = (struct slice){keep(in, name), name.length};
        calls_out[index].calls = decode_number(&in->bytes);
        calls_out[index].time_ns = decode_number(&in->bytes);
    }
    links.calls_out = calls_out;
    return links;
}

static void take_all_links(struct reader *in, struct snapshot *snapshot)
{
    for (struct snapshot_edge *edge = snapshot->edges; edge < snapshot->edges + snapshot->edge_count; edge++) {
        for (size_t index = 0; index < edge->endpoint_count; index++)
            ((struct snapshot_endpoint *)edge->endpoints)[index].links = take_links(in);
    }
}

static uint64_t take_layout(struct reader *in)
{
    if (!slice_starts_with(in->bytes.rest, CODEC_MARK))
        return 1;
    in->bytes.rest = slice_skip(in->bytes.rest, CODEC_MARK.length);
    return decode_at_most(&in->bytes, CODEC_LAYOUT);
}

struct snapshot *codec_read_snapshot(struct slice bytes, bool *no_memory)
{
    struct snapshot *snapshot = snapshot_create(4 * bytes.length);
    struct reader in = {.bytes.rest = bytes, .snapshot = snapshot};

    *no_memory = !snapshot;
    if (!snapshot)
        return NULL;
    in.layout = take_layout(&in);
    snapshot->start_ns = decode_number(&in.bytes);
    snapshot->end_ns = decode_number(&in.bytes);
    snapshot->watched_ns =
        in.layout >= 3 ? decode_number(&in.bytes) : time_between(snapshot->start_ns, snapshot->end_ns);
    snapshot->backend = take_text(&in);
    take_counters(&in, &snapshot->counters);
    snapshot->nodes = take_array(&in, &snapshot->node_count, MIB, sizeof *snapshot->nodes);
    for (size_t index = 0; index < snapshot->node_count && !in.bytes.failed; index++)
        take_node(&in, &snapshot->nodes[index]);
    snapshot->edges = take_array(&in, &snapshot->edge_count, MIB, sizeof *snapshot->edges);
    for (size_t index = 0; index < snapshot->edge_count && !in.bytes.failed; index++)
        take_edge(&in, &snapshot->edges[index]);
    if (in.layout >= 3)
        take_off_map(&in, snapshot);
    if (in.layout >= 3 && in.bytes.rest.length)
        take_all_links(&in, snapshot);
    if (!in.bytes.failed && !in.bytes.rest.length)
        return snapshot;
    *no_memory = in.no_memory;
    snapshot_destroy(snapshot);
    return NULL;
}

bool codec_find_figures(struct slice bytes, struct slice edge_id, struct edge_figures *figures)
{
    struct decoding in = {.rest = bytes};

    while (in.rest.length) {
        struct slice id = decode_slice(&in, SIZE_MAX);
        struct reader entry = {.bytes.rest = decode_slice(&in, SIZE_MAX)};
        if (slice_equals(id, edge_id)) {
            take_totals(&entry, &figures->totals);
            figures->latency = take_latency(&entry, figures->bins);
            if (entry.bytes.rest.length)
                take_further_totals(&entry, &figures->totals);
            figures->connect_latency =
                entry.bytes.rest.length ? take_latency(&entry, figures->connect_bins) : (struct latency){0};
            return !entry.bytes.failed;
        }
    }
    return false;
}
