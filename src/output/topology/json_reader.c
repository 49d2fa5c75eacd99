#include "output/topology/json_reader.h"

#include <math.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/histogram.h"
#include "base/json_writer.h"
#include "base/macros.h"
#include "base/timestamp.h"

#define SCHEMA 1
#define LARGEST_TOTAL 0x1p60 /* so that an edge's totals can be added up */
#define LARGEST_BINNED (UINT64_MAX >> 16)
#define LARGEST_DURATION_NS 0x1p62

/* After a fault it goes on with harmless values, and keeps the first error. */
struct reader {
    struct snapshot *snapshot;
    json_t *node_places; /* each node's index, by id */
    char place[48];      /* of the object at hand, for errors */
    bool failed;
    struct error *error;
};

static void refuse(struct reader *reader, const char *key)
{
    if (!reader->failed)
        error_set(reader->error, "%s has no valid '%.64s'", reader->place, key);
    reader->failed = true;
}

static void *check_memory(struct reader *reader, const void *memory)
{
    if (!memory && !reader->failed)
        error_set(reader->error, "out of memory");
    reader->failed |= !memory;
    return (void *)memory;
}

static void *allocate(struct reader *reader, size_t count, size_t size)
{
    void *memory = check_memory(reader, snapshot_allocate(reader->snapshot, count * size));

    return memory ? memset(memory, 0, count * size) : NULL;
}

static struct slice copy(struct reader *reader, struct slice text)
{
    const char *copied = check_memory(reader, snapshot_copy(reader->snapshot, text));

    return copied ? (struct slice){copied, text.length} : SLICE("");
}

/* NULL if it is missing or null. */
static json_t *take(struct reader *reader, const json_t *object, const char *key, json_type type)
{
    json_t *value = json_object_get(object, key);

    if (value && json_typeof(value) == type)
        return value;
    if (value && !json_is_null(value))
        refuse(reader, key);
    return NULL;
}

static struct slice take_slice(struct reader *reader, const json_t *object, const char *key)
{
    const json_t *value = take(reader, object, key, JSON_STRING);

    return copy(reader, (struct slice){json_string_value(value), json_string_length(value)});
}

static const char *take_text(struct reader *reader, const json_t *object, const char *key)
{
    return take_slice(reader, object, key).data;
}

static double check_number(struct reader *reader, const json_t *value, const char *key, double largest)
{
    double number = json_number_value(value);

    if ((!value || json_is_null(value) || json_is_number(value)) && number >= 0 && number <= largest)
        return number;
    refuse(reader, key);
    return 0;
}

static double take_number(struct reader *reader, const json_t *object, const char *key, double largest)
{
    return check_number(reader, json_object_get(object, key), key, largest);
}

static uint64_t take_count(struct reader *reader, const json_t *object, const char *key)
{
    return (uint64_t)take_number(reader, object, key, LARGEST_TOTAL);
}

static uint64_t take_duration(struct reader *reader, const json_t *object, const char *key, uint64_t unit_ns)
{
    return (uint64_t)llround(take_number(reader, object, key, LARGEST_DURATION_NS / (double)unit_ns) * (double)unit_ns);
}

/* The diagrams write ids without quoting them. */
static void take_id(struct reader *reader, const json_t *object, char id[SNAPSHOT_ID_SIZE])
{
    struct slice text = take_slice(reader, object, "id");
    bool valid = text.length && text.length < SNAPSHOT_ID_SIZE;

    for (size_t at = 0; at < text.length; at++)
        valid &= ascii_is_alphanumeric(text.data[at]) || text.data[at] == '-';
    if (valid)
        memcpy(id, text.data, text.length + 1);
    else
        refuse(reader, "id");
}

static struct latency take_latency(struct reader *reader, const json_t *owner, const char *key, uint64_t count)
{
    const json_t *object = take(reader, owner, key, JSON_OBJECT);
    uint64_t *saved_ns = object ? allocate(reader, LATENCY_PERCENT_COUNT, sizeof *saved_ns) : NULL;
    struct latency_bin bins[LATENCY_ESTIMATED_BINS];
    char name[sizeof "p4294967295"];

    if (!saved_ns)
        return (struct latency){0};
    struct latency latency = {
        .count = MIN(MAX(count, 1), LARGEST_BINNED),
        .min_ns = take_duration(reader, object, "min", MILLISECOND_NS),
        .max_ns = take_duration(reader, object, "max", MILLISECOND_NS),
        .saved_ns = saved_ns,
    };
    latency.sum_ns = (double)take_duration(reader, object, "mean", MILLISECOND_NS) * (double)latency.count;
    for (size_t index = 0; index < LATENCY_PERCENT_COUNT; index++) {
        snprintf(name, sizeof name, "p%u", LATENCY_PERCENTS[index]);
        saved_ns[index] = take_duration(reader, object, name, MILLISECOND_NS);
    }
    latency_estimate_bins(&latency, bins);
    struct latency_bin *kept = allocate(reader, latency.bin_count, sizeof *kept);
    if (!kept)
        return (struct latency){0};
    latency.bins = memcpy(kept, bins, latency.bin_count * sizeof *kept);
    return latency;
}

static const struct snapshot_status *take_statuses(struct reader *reader, const json_t *edge, const char *key,
                                                   size_t *count)
{
    json_t *object = take(reader, edge, key, JSON_OBJECT);
    struct snapshot_status *statuses = allocate(reader, json_object_size(object), sizeof *statuses);
    const char *code;
    const json_t *calls;

    json_object_foreach(object, code, calls)
    {
        for (const char *at = code; *at; at++) {
            if (*at < ' ' || *at > '~')
                refuse(reader, key);
        }
        if (statuses)
            statuses[(*count)++] = (struct snapshot_status){copy(reader, slice_of(code)).data,
                                                            (uint64_t)check_number(reader, calls, key, LARGEST_TOTAL)};
    }
    return statuses;
}

/* Only the ratios were saved, so they are taken as those of this many requests, of a nanosecond each. */
#define SUPPOSED_REQUESTS 1000000

static struct endpoint_links take_links(struct reader *reader, const json_t *endpoint)
{
    const json_t *array = take(reader, endpoint, "calls_out", JSON_ARRAY);
    struct call_out *calls_out = array ? allocate(reader, json_array_size(array), sizeof *calls_out) : NULL;

    if (!calls_out)
        return (struct endpoint_links){0};
    for (size_t index = 0; index < json_array_size(array); index++) {
        const json_t *object = json_array_get(array, index);
        calls_out[index] = (struct call_out){take_text(reader, object, "edge"), take_slice(reader, object, "endpoint"),
                                             take_duration(reader, object, "per_call", SUPPOSED_REQUESTS),
                                             take_duration(reader, object, "time_share", SUPPOSED_REQUESTS)};
    }
    return (struct endpoint_links){SUPPOSED_REQUESTS, SUPPOSED_REQUESTS, calls_out, json_array_size(array)};
}

static const struct snapshot_endpoint *take_endpoints(struct reader *reader, const json_t *edge, const char *key,
                                                      size_t *count)
{
    const json_t *array = take(reader, edge, key, JSON_ARRAY);
    struct snapshot_endpoint *endpoints = allocate(reader, json_array_size(array), sizeof *endpoints);

    for (; endpoints && *count < json_array_size(array); ++*count) {
        const json_t *object = json_array_get(array, *count);
        struct snapshot_endpoint *endpoint = &endpoints[*count];
        if (!json_is_object(object))
            refuse(reader, key);
        endpoint->name = take_slice(reader, object, "name");
        endpoint->calls = take_count(reader, object, "calls");
        endpoint->errors = take_count(reader, object, "errors");
        endpoint->one_way = take_count(reader, object, "one_way");
        endpoint->latency = take_latency(reader, object, "latency_ms", endpoint->calls);
        endpoint->links = take_links(reader, object);
    }
    return endpoints;
}

static void read_window(struct reader *reader, const json_t *document)
{
    const json_t *window = take(reader, document, "window", JSON_OBJECT);
    struct snapshot *snapshot = reader->snapshot;

    snprintf(reader->place, sizeof reader->place, "the window");
    if (!timestamp_parse(take_text(reader, window, "start"), &snapshot->start_ns))
        refuse(reader, "start");
    if (!timestamp_parse(take_text(reader, window, "end"), &snapshot->end_ns))
        refuse(reader, "end");
    /* Both times were cut to milliseconds, and the length was not. */
    if (json_object_get(window, "seconds")) {
        uint64_t length_ns = take_duration(reader, window, "seconds", SECOND_NS);
        if (time_between(length_ns, snapshot->end_ns) < snapshot->start_ns + MILLISECOND_NS)
            snapshot->start_ns = MAX(snapshot->start_ns, time_between(length_ns, snapshot->end_ns));
        snapshot->end_ns = snapshot->start_ns + length_ns;
    }
    snapshot->watched_ns = json_object_get(window, "watched_seconds")
                               ? take_duration(reader, window, "watched_seconds", SECOND_NS)
                               : time_between(snapshot->start_ns, snapshot->end_ns);
}

static void read_capture(struct reader *reader, const json_t *capture)
{
    struct counters *counters = &reader->snapshot->counters;

    snprintf(reader->place, sizeof reader->place, "the capture");
    json_t *limits = take(reader, capture, "limits_hit", JSON_OBJECT);
    const json_t *unseen = take(reader, capture, "unseen", JSON_ARRAY);
    const json_t *value;
    const char *name;
    size_t index;

    reader->snapshot->backend = take_text(reader, capture, "backend");
    for (const char *at = reader->snapshot->backend; *at; at++) {
        if (!ascii_is_alphanumeric(*at))
            refuse(reader, "backend");
    }
    counters->lost_events = take_count(reader, capture, "lost_events");
    counters->gaps = take_count(reader, capture, "gaps");
    json_object_foreach(limits, name, value)
        counters_hit_named(counters, name, (uint64_t)check_number(reader, value, "limits_hit", LARGEST_TOTAL));
    json_array_foreach(unseen, index, value)
    {
        if (json_is_string(value))
            counters_note_unseen(counters, json_string_value(value));
        else
            refuse(reader, "unseen");
    }
}

/* The time over which the CPU was measured isn't saved, so the watched time stands in for it. */
static struct node_usage take_usage(struct reader *reader, const json_t *node)
{
    uint64_t measured_ns = MAX(reader->snapshot->watched_ns, SECOND_NS);
    double cpu_ns = take_number(reader, node, "cpu_percent", LARGEST_TOTAL) / 100 * (double)measured_ns;

    return (struct node_usage){
        .cpu_ns = (uint64_t)llround(MIN(cpu_ns, LARGEST_DURATION_NS)),
        .measured_ns = json_is_number(json_object_get(node, "cpu_percent")) ? measured_ns : 0,
        .resident_bytes = take_count(reader, node, "resident_bytes"),
    };
}

static void read_node(struct reader *reader, const json_t *object, struct snapshot_node *node)
{
    const json_t *array = take(reader, object, "pids", JSON_ARRAY);
    uint32_t *pids = allocate(reader, MIN(json_array_size(array), SNAPSHOT_MAX_PIDS), sizeof *pids);

    take_id(reader, object, node->id);
    node->kind = strcmp(take_text(reader, object, "kind"), "process") ? NODE_ADDRESS : NODE_PROCESS;
    if (!take(reader, object, "name", JSON_STRING))
        refuse(reader, "name");
    node->name = take_text(reader, object, "name");
    node->service = take_text(reader, object, "service");
    if (!*node->service)
        node->service = node->name;
    node->hostname = take_text(reader, object, "hostname");
    node->user = take_text(reader, object, "user");
    node->unit = take_text(reader, object, "unit");
    node->container = take_text(reader, object, "container");
    node->pod_uid = take_text(reader, object, "pod_uid");
    node->netns = (uint32_t)take_number(reader, object, "netns", UINT32_MAX);
    node->usage = take_usage(reader, object);
    node->pids = pids;
    for (; pids && node->pid_count < MIN(json_array_size(array), SNAPSHOT_MAX_PIDS); node->pid_count++)
        pids[node->pid_count] =
            (uint32_t)check_number(reader, json_array_get(array, node->pid_count), "pids", UINT32_MAX);
    node->pids_truncated =
        json_is_true(json_object_get(object, "pids_truncated")) || json_array_size(array) > SNAPSHOT_MAX_PIDS;
}

static const struct snapshot_node *take_end(struct reader *reader, const json_t *edge, const char *key)
{
    const json_t *place = json_object_get(reader->node_places, take_text(reader, edge, key));

    if (!place)
        refuse(reader, key);
    return place ? &reader->snapshot->nodes[json_integer_value(place)] : NULL;
}

static enum transport take_transport(struct reader *reader, const json_t *edge)
{
    const char *name = take_text(reader, edge, "transport");

    for (enum transport transport = TRANSPORT_TCP; transport <= TRANSPORT_UNIX; transport++) {
        if (!strcmp(name, transport_name(transport)))
            return transport;
    }
    refuse(reader, "transport");
    return TRANSPORT_TCP;
}

static struct edge_totals take_totals(struct reader *reader, const json_t *edge)
{
    struct edge_totals totals = {
        .connections = take_count(reader, edge, "connections"),
        .open_connections = take_count(reader, edge, "open_connections"),
        .failed_connects = take_count(reader, edge, "failed_connects"),
        .slow_connects = take_count(reader, edge, "slow_connects"),
        .resets = take_count(reader, edge, "resets"),
        .retransmits = take_count(reader, edge, "retransmits"),
        .rtt_sum_ns = take_duration(reader, edge, "rtt_ms", MILLISECOND_NS),
        .rtt_count = json_is_number(json_object_get(edge, "rtt_ms")),
        .calls = take_count(reader, edge, "calls"),
        .errors = take_count(reader, edge, "errors"),
        .aborted = take_count(reader, edge, "aborted"),
        .abandoned = take_count(reader, edge, "abandoned"),
        .unanswered = take_count(reader, edge, "unanswered"),
        .refused_logins = take_count(reader, edge, "refused_logins"),
        .waiting = take_count(reader, edge, "waiting"),
        .one_way = take_count(reader, edge, "one_way"),
        .failures_begun = take_count(reader, edge, "failures_begun"),
        .failures_passed_on = take_count(reader, edge, "failures_passed_on"),
        .request_bytes = take_count(reader, edge, "request_bytes"),
        .response_bytes = take_count(reader, edge, "response_bytes"),
    };

    return totals;
}

static void read_edge(struct reader *reader, const json_t *object, struct snapshot_edge *edge)
{
    struct protocol_share *share = allocate(reader, 1, sizeof *share);

    take_id(reader, object, edge->id);
    edge->source = take_end(reader, object, "source");
    edge->target = take_end(reader, object, "target");
    edge->transport = take_transport(reader, object);
    edge->port = (uint16_t)take_number(reader, object, "port", UINT16_MAX);
    edge->tls = json_is_true(json_object_get(object, "tls"));
    edge->path = take_text(reader, object, "path");
    edge->hostname = take_text(reader, object, "hostname");
    edge->protocol = take_text(reader, object, "protocol");
    edge->tls_unread = take_text(reader, object, "tls_unread");
    edge->login_error = take_text(reader, object, "login_error");
    edge->totals = take_totals(reader, object);
    edge->latency = take_latency(reader, object, "latency_ms", edge->totals.calls);
    edge->connect_latency = take_latency(reader, object, "connect_ms", edge->totals.connections);
    edge->statuses = take_statuses(reader, object, "status", &edge->status_count);
    edge->grpc_statuses = take_statuses(reader, object, "grpc_status", &edge->grpc_status_count);
    edge->endpoints = take_endpoints(reader, object, "endpoints", &edge->endpoint_count);
    edge->statements = take_endpoints(reader, object, "statements", &edge->statement_count);
    if (!share)
        return;
    *share = (struct protocol_share){edge->protocol, edge->totals.calls,
                                     edge->totals.request_bytes + edge->totals.response_bytes};
    edge->protocols = share;
    edge->protocol_count = 1;
}

static void read_graph(struct reader *reader, const json_t *nodes, const json_t *edges)
{
    struct snapshot *snapshot = reader->snapshot;

    snapshot->nodes = allocate(reader, json_array_size(nodes), sizeof *snapshot->nodes);
    snapshot->edges = allocate(reader, json_array_size(edges), sizeof *snapshot->edges);
    for (size_t index = 0; !reader->failed && index < json_array_size(nodes); index++) {
        struct snapshot_node *node = &snapshot->nodes[snapshot->node_count++];
        snprintf(reader->place, sizeof reader->place, "node %zu", index + 1);
        read_node(reader, json_array_get(nodes, index), node);
        if (json_object_get(reader->node_places, node->id))
            refuse(reader, "id");
        if (json_object_set_new(reader->node_places, node->id, json_integer((json_int_t)index)))
            check_memory(reader, NULL);
    }
    for (size_t index = 0; !reader->failed && index < json_array_size(edges); index++) {
        snprintf(reader->place, sizeof reader->place, "edge %zu", index + 1);
        read_edge(reader, json_array_get(edges, index), &snapshot->edges[snapshot->edge_count++]);
    }
}

struct snapshot *topology_json_read(const json_t *document, struct error *error)
{
    const json_t *nodes = json_object_get(document, "nodes");
    const json_t *edges = json_object_get(document, "edges");
    const json_t *schema = json_object_get(document, "schema");

    if (!json_is_number(schema) || !json_is_array(nodes) || !json_is_array(edges))
        return error_null(error, "it is JSON, but not a topology, as `talkmap map --format json` writes one");
    if (json_number_value(schema) != SCHEMA)
        return error_null(error, "its schema is %g, and this release reads %d", json_number_value(schema), SCHEMA);
    struct reader reader = {snapshot_create(0), json_object(), "the topology", false, error};
    if (check_memory(&reader, reader.snapshot) && check_memory(&reader, reader.node_places)) {
        const json_t *capture = take(&reader, document, "capture", JSON_OBJECT);
        read_window(&reader, document);
        read_capture(&reader, capture);
        read_graph(&reader, nodes, edges);
    }
    json_decref(reader.node_places);
    if (!reader.failed)
        return reader.snapshot;
    snapshot_destroy(reader.snapshot);
    return NULL;
}

/* Through our own writer, which makes the text safe for a terminal. The parser has limited the depth. */
static void copy_value(struct json_writer *writer, const char *key, json_t *value)
{
    const char *name;
    json_t *member;
    size_t index;

    if (json_is_object(value)) {
        json_write_open(writer, key, '{');
        json_object_foreach(value, name, member) copy_value(writer, name, member);
        json_write_close(writer, '}');
    } else if (json_is_array(value)) {
        json_write_open(writer, key, '[');
        json_array_foreach(value, index, member) copy_value(writer, NULL, member);
        json_write_close(writer, ']');
    } else if (json_is_string(value)) {
        json_write_slice(writer, key, (struct slice){json_string_value(value), json_string_length(value)});
    } else if (json_is_integer(value) && json_integer_value(value) >= 0) {
        json_write_count(writer, key, (uint64_t)json_integer_value(value));
    } else if (json_is_number(value)) {
        json_write_real(writer, key, json_number_value(value));
    } else if (json_is_boolean(value)) {
        json_write_boolean(writer, key, json_is_true(value));
    } else {
        json_write_null(writer, key);
    }
}

void topology_json_copy(FILE *stream, json_t *document)
{
    copy_value(&(struct json_writer){.stream = stream}, NULL, document);
    fputc('\n', stream);
}
