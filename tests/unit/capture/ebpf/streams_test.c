/* The probes' records, made up, as they come in the orders and amounts that a live test can't arrange. */
#include <stdio.h>
#include <stdlib.h>

#include "capture/ebpf/streams.h"
#include "graph/graph.h"
#include "support/unit.h"
#include "talkmap/snapshot.h"
#include "talkmap/time.h"

#define REQUEST "GET / HTTP/1.1\r\n\r\n"
#define RESPONSE "HTTP/1.1 204 None\r\n\r\n"
#define NEW (SOCKET_FRESH | SOCKET_FROM_START)
#define SERVER (NEW | SOCKET_SERVER | SOCKET_SIDE)
#define GONE (SOCKET_CLOSED | SOCKET_REPORTED)
#define CLIENT_FIRST 1000
#define SERVER_FIRST 5000

struct bench {
    struct counters counters;
    struct shared shared;
    struct graph *graph;
    struct ebpf_context context;
    struct streams *streams;
};

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof *bench);

    bench->graph = graph_create(&(struct graph_options){.counters = &bench->counters});
    struct flow_options options = {
        .graph = bench->graph, .counters = &bench->counters, .request_timeout_ns = SECOND_NS};
    bench->context = (struct ebpf_context){.flow = flow_create(&options),
                                           .counters = &bench->counters,
                                           .owners = ebpf_owners_create(&bench->counters),
                                           .shared = &bench->shared};
    bench->streams = streams_create(&bench->context);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    streams_destroy(bench->streams, 0);
    ebpf_owners_destroy(bench->context.owners);
    flow_destroy(bench->context.flow);
    graph_destroy(bench->graph);
    free(bench);
    return 0;
}

static void add_socket(struct bench *bench, uint64_t conversation, unsigned flags, uint64_t sent)
{
    bool server = flags & SOCKET_SERVER;
    struct socket_record record = {
        .kind = RECORD_SOCKET,
        .flags = (__u16)flags,
        .time_ns = 1,
        .conversation = conversation,
        .sent = sent,
        .first_sent = server ? SERVER_FIRST : CLIENT_FIRST,
        .first_received = server ? CLIENT_FIRST : SERVER_FIRST,
        .endpoints = {.local_port = server ? 80 : 40000, .remote_port = server ? 40000 : 80},
    };

    streams_add_socket(bench->streams, &record, NULL);
}

static void add_data(struct bench *bench, struct data_record header, const char *text)
{
    struct {
        struct data_record header;
        char bytes[64];
    } record = {.header = header};

    record.header.length = record.header.captured = (__u16)snprintf(record.bytes, sizeof record.bytes, "%s", text);
    (header.kind == RECORD_DATA ? streams_add_data : streams_add_early_data)(bench->streams, &record.header);
}

static struct edge_totals finish(struct bench *bench)
{
    streams_destroy(bench->streams, 2);
    bench->streams = NULL;
    struct snapshot *snapshot = graph_snapshot(bench->graph, "ebpf", 0, 2);
    assert_int_equal(snapshot->edge_count, 1);
    struct edge_totals totals = snapshot->edges[0].totals;
    snapshot_destroy(snapshot);
    return totals;
}

static void a_client_may_close_before_its_server_is_known(void **state)
{
    struct bench *bench = *state;

    add_socket(bench, 1, NEW, 0);
    add_socket(bench, 1, NEW | GONE, 10);
    add_socket(bench, 1, SERVER | SOCKET_PAIRED, 0);
    streams_expire(bench->streams, SECOND_NS);
    add_socket(bench, 1, SERVER | SOCKET_PAIRED | GONE, 20);

    struct edge_totals totals = finish(bench);
    assert_int_equal(totals.connections, 1);
    assert_int_equal(totals.request_bytes, 10);
    assert_int_equal(totals.response_bytes, 20);
}

static void past_the_cap_a_connection_counts_when_it_closes(void **state)
{
    struct bench *bench = *state;
    const uint64_t extra = FLOW_MAX_CONNECTIONS + 1;

    for (uint64_t conversation = 1; conversation <= extra; conversation++)
        add_socket(bench, conversation, NEW, 0);
    assert_int_equal(counters_limit(&bench->counters, "connections"), 1);
    add_socket(bench, extra, NEW | GONE, 77);

    struct edge_totals totals = finish(bench);
    assert_int_equal(totals.connections, extra);
    assert_int_equal(totals.open_connections, FLOW_MAX_CONNECTIONS);
    assert_int_equal(totals.request_bytes, 77);
}

static void early_data_of_failed_handshakes_gives_way(void **state)
{
    struct bench *bench = *state;

    for (__u32 first = CLIENT_FIRST - 299; first <= CLIENT_FIRST; first++)
        add_data(bench, (struct data_record){.kind = RECORD_EARLY_DATA, .conversation = first, .sequence = first},
                 REQUEST);
    add_socket(bench, 1, SERVER, 0);
    add_data(bench, (struct data_record){.flags = DATA_SIDE, .time_ns = 1, .conversation = 1, .sequence = SERVER_FIRST},
             RESPONSE);

    assert_int_equal(finish(bench).calls, 1);
    assert_int_equal(counters_limit(&bench->counters, "early_data"), 300 - 256);
}

static void the_kernel_is_told_to_stop_copying_an_unknown_protocol(void **state)
{
    struct bench *bench = *state;

    for (uint64_t conversation = 1; conversation <= 2; conversation++) {
        add_socket(bench, conversation, NEW, 0);
        add_data(bench, (struct data_record){.conversation = conversation, .sequence = CLIENT_FIRST},
                 conversation == 1 ? REQUEST : "\xfe\xed\xfe\xed\xfe\xed\xfe\xed\xfe\xed\xfe\xed\xfe\xed");
    }
    assert_int_equal(bench->shared.slots[slot_index(1)].count_only, 0);
    assert_int_equal(bench->shared.slots[slot_index(2)].count_only, slot_tag(2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_client_may_close_before_its_server_is_known, set_up, tear_down),
        cmocka_unit_test_setup_teardown(past_the_cap_a_connection_counts_when_it_closes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(early_data_of_failed_handshakes_gives_way, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_kernel_is_told_to_stop_copying_an_unknown_protocol, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
