/* Gives one connection arbitrary segments, totals and ends. Each operation has four bytes: its kind and side, its
 * flags or amount, and how far its sequence and acknowledgement numbers lie from the expected ones. */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/pool.h"
#include "flow/connection.h"
#include "graph/graph.h"
#include "talkmap/snapshot.h"
#include "talkmap/time.h"

static const char *const PAYLOADS[] = {
    "",
    "GET /a HTTP/1.1\r\n\r\n",
    "POST /a HTTP/1.1\r\nContent-Length: 30\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
    "HTTP/1.1 200 OK\r\n\r\n",
    "PROXY UNKNOWN\r\n",
    "GE",
};

struct run {
    struct connection *connection;
    uint64_t now_ns;
    uint32_t next[2];
};

/* A new one for each input would take most of the time. */
static struct graph *graph;

static void destroy_graph(void)
{
    graph_destroy(graph);
}

#define require(condition) check(condition, #condition)

static void check(bool holds, const char *text)
{
    if (holds)
        return;
    fprintf(stderr, "broken rule: %s\n", text);
    abort();
}

/* Even bytes move a little, and odd ones across the whole space of numbers. */
static uint32_t displace(uint32_t number, uint8_t byte)
{
    return number + (byte & 1 ? (uint32_t)byte << 24 : (uint32_t)((int8_t)byte / 2));
}

static void add_segment(struct run *run, unsigned side, const uint8_t *operation, struct slice rest)
{
    size_t choice = operation[1] >> 5;
    struct slice payload = choice < ARRAY_LENGTH(PAYLOADS) ? slice_of(PAYLOADS[choice]) : slice_head(rest, 64);
    struct segment segment = {
        .time_ns = run->now_ns,
        .sequence = displace(run->next[side], operation[2]),
        .acknowledgement = displace(run->next[!side], operation[3]),
        .length = (uint32_t)payload.length + (operation[1] & 0x10),
        .flags = operation[1] & 0x0f,
        .payload = payload,
    };

    connection_add_segment(run->connection, side, &segment);
    run->next[side] = segment.sequence + segment.length;
}

static void run_operation(struct run *run, const uint8_t *operation, struct slice rest)
{
    unsigned side = operation[0] & 1;
    struct stream_total total = {displace(0, operation[2]), (uint64_t)operation[3] << (operation[1] >> 3),
                                 operation[1] & 1, operation[1] & 2};

    switch (operation[0] >> 1 & 0x0f) {
    case 1:
        connection_set_first_sequence(run->connection, side, run->next[side]);
        break;
    case 2:
        connection_set_total(run->connection, side, &total, run->now_ns);
        break;
    case 3:
        run->now_ns += operation[1] * SECOND_NS / 2;
        flow_advance(run->connection->flow, run->now_ns);
        break;
    case 4:
        connection_set_client(run->connection, side, operation[1] & 1);
        break;
    case 5:
        connection_reset(run->connection, side, run->now_ns);
        break;
    default:
        add_segment(run, side, operation, rest);
    }
    const struct stream *stream = &run->connection->streams[side];
    require(stream->first <= stream->next && stream->next <= stream->end);
    require(stream->settled <= stream->end - stream->first);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct counters counters;

    if (!graph) {
        graph = graph_create(&(struct graph_options){.counters = &counters});
        atexit(destroy_graph);
    }
    struct flow *flow = flow_create(
        &(struct flow_options){.graph = graph, .counters = &counters, .request_timeout_ns = 60 * SECOND_NS});
    struct run run = {.connection = connection_open(flow, TRANSPORT_TCP, NULL, SECOND_NS), .now_ns = SECOND_NS};

    flow_keep_messages(flow, (struct message_limits){true, 16, 16});
    connection_establish(run.connection, true);
    for (; size >= 4; data += 4, size -= 4)
        run_operation(&run, data, (struct slice){(const char *)data + 4, size - 4});
    connection_close(run.connection, CONNECTION_ENDED, run.now_ns);
    require(!pool_used(flow->connection_pool) && !pool_used(flow->reorder_pool) && !pool_used(flow->parser_pool));

    struct snapshot *snapshot = graph_snapshot(graph, "file", 0, run.now_ns);
    for (size_t index = 0; index < snapshot->edge_count; index++)
        require(!snapshot->edges[index].totals.open_connections);
    snapshot_destroy(snapshot);
    flow_destroy(flow);
    graph_reset(graph);
    return 0;
}
