/* One connection, fed as a source would feed it. */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "flow/flow.h"
#include "graph/graph.h"
#include "support/parser_http1.h"
#include "support/tracking.h"

#define GIGABYTE UINT64_C(1000000000)

struct wire {
    struct tracking *tracking;
    struct connection *connection;
    uint32_t next[2];
    unsigned flags;
    char calls[256];
};

static void note_call(void *listener, const struct call_site *site, const struct call *call)
{
    struct wire *wire = listener;
    size_t used = strlen(wire->calls);

    snprintf(wire->calls + used, sizeof wire->calls - used, "%.*s=%d ", (int)call->uri.length, call->uri.data,
             call->http_status);
}

static void open_connection(struct wire *wire)
{
    wire->connection = connection_open(wire->tracking->flow, TRANSPORT_TCP, NULL, wire->tracking->now_ns);
    connection_set_party(wire->connection, CLIENT, &(struct party){.address = address_at("10.0.0.1", 40000)});
    connection_set_party(wire->connection, SERVER, &(struct party){.address = address_at("10.0.0.2", 80)});
    connection_establish(wire->connection, true);
}

/* The client's numbers wrap within its first request. */
static int set_up_joined(void **state)
{
    struct wire *wire = calloc(1, sizeof *wire);

    assert_int_equal(tracking_set_up(state), 0);
    struct tracking *tracking = *state;
    *wire = (struct wire){.tracking = tracking, .next = {UINT32_MAX - 9, 5000}, .flags = SEGMENT_ACK};
    flow_destroy(tracking->flow);
    tracking->flow = flow_create(&(struct flow_options){.graph = tracking->graph,
                                                        .counters = &tracking->counters,
                                                        .request_timeout_ns = 60 * SECOND_NS,
                                                        .on_call = note_call,
                                                        .listener = wire});
    open_connection(wire);
    *state = wire;
    return 0;
}

static int set_up_fresh(void **state)
{
    set_up_joined(state);
    struct wire *wire = *state;
    for (unsigned side = 0; side < 2; side++)
        connection_set_first_sequence(wire->connection, side, wire->next[side]);
    return 0;
}

static const struct edge_totals *totals(struct wire *wire)
{
    return &tracking_only_edge(wire->tracking)->totals;
}

static void close_wire(struct wire *wire, enum connection_end end)
{
    if (wire->connection)
        connection_close(wire->connection, end, wire->tracking->now_ns);
    wire->connection = NULL;
}

static int tear_down(void **state)
{
    struct wire *wire = *state;

    close_wire(wire, CONNECTION_ENDED);
    *state = wire->tracking;
    free(wire);
    return tracking_tear_down(state);
}

static void wait_seconds(struct wire *wire, unsigned seconds)
{
    while (seconds--)
        flow_advance(wire->tracking->flow, wire->tracking->now_ns += SECOND_NS);
}

/* A segment that is made and never shown is lost. */
static struct segment make(struct wire *wire, unsigned side, struct slice bytes)
{
    struct segment segment = {0, wire->next[side], wire->next[!side], (uint32_t)bytes.length, wire->flags, bytes};

    wire->next[side] += segment.length;
    return segment;
}

static bool show(struct wire *wire, unsigned side, struct segment segment)
{
    segment.time_ns = wire->tracking->now_ns += MICROSECOND_NS;
    return connection_add_segment(wire->connection, side, &segment);
}

static void say(struct wire *wire, unsigned side, const char *text)
{
    show(wire, side, make(wire, side, slice_of(text)));
}

static void ask(struct wire *wire, const char *request, const char *response)
{
    say(wire, CLIENT, request);
    say(wire, SERVER, response);
}

static void hang_up(struct wire *wire, unsigned side)
{
    struct segment fin = make(wire, side, SLICE(""));

    fin.flags |= SEGMENT_FIN;
    wire->next[side]++;
    show(wire, side, fin);
}

static void expect(struct wire *wire, const char *calls, uint64_t gaps)
{
    close_wire(wire, CONNECTION_WATCH_OVER);
    assert_string_equal(wire->calls, calls);
    assert_int_equal(wire->tracking->counters.gaps, gaps);
}

static void a_response_waits_for_the_request_that_it_acknowledges(void **state)
{
    struct wire *wire = *state;
    struct segment head = make(wire, CLIENT, SLICE("GET /a HT"));
    struct segment tail = make(wire, CLIENT, SLICE("TP/1.1\r\n\r\n"));

    say(wire, SERVER, REPLY(200));
    assert_true(show(wire, CLIENT, tail));
    assert_false(show(wire, CLIENT, tail));
    assert_true(show(wire, CLIENT, head));
    assert_false(show(wire, CLIENT, head));
    expect(wire, "/a=200 ", 0);
    assert_int_equal(totals(wire)->request_bytes, 19);
}

static void a_fin_waits_for_the_bytes_before_it(void **state)
{
    struct wire *wire = *state;

    say(wire, CLIENT, GET("/a"));
    struct segment response = make(wire, SERVER, SLICE("HTTP/1.0 200 OK\r\n\r\nto the close"));
    hang_up(wire, SERVER);
    hang_up(wire, CLIENT);
    assert_false(connection_is_finished(wire->connection));
    show(wire, SERVER, response);
    assert_true(connection_is_finished(wire->connection));
    assert_string_equal(wire->calls, "/a=200 ");
    assert_int_equal(totals(wire)->response_bytes, response.length);
}

static void a_fin_within_held_bytes_takes_none_away(void **state)
{
    struct wire *wire = *state;
    struct segment head = make(wire, CLIENT, SLICE("GET /a HT"));
    struct segment tail = make(wire, CLIENT, SLICE("TP/1.1\r\n\r\n"));

    show(wire, CLIENT, tail);
    show(wire, CLIENT, (struct segment){.sequence = wire->next[CLIENT] - 1, .flags = SEGMENT_FIN});
    show(wire, CLIENT, head);
    say(wire, SERVER, REPLY(200));
    expect(wire, "/a=200 ", 0);
    assert_int_equal(totals(wire)->request_bytes, 19);
}

static void a_request_after_the_servers_fin_is_unanswered(void **state)
{
    ask(*state, GET("/a"), REPLY(200));
    hang_up(*state, SERVER);
    say(*state, CLIENT, GET("/b"));
    expect(*state, "/a=200 /b=0 ", 0);
}

static void a_reset_ends_calls_and_late_bytes_still_count(void **state)
{
    struct wire *wire = *state;

    say(wire, CLIENT, GET("/a"));
    assert_int_equal(totals(wire)->open_connections, 1);
    connection_reset(wire->connection, SERVER, wire->tracking->now_ns);
    say(wire, SERVER, "late");
    assert_int_equal(totals(wire)->open_connections, 0);
    assert_int_equal(totals(wire)->response_bytes, 4);
    expect(wire, "/a=0 ", 0);
}

static void reset(struct wire *wire, unsigned side)
{
    connection_reset(wire->connection, side, wire->tracking->now_ns += MICROSECOND_NS);
}

static void expect_failures(struct wire *wire, uint64_t errors, uint64_t aborted, uint64_t abandoned, uint64_t resets)
{
    close_wire(wire, CONNECTION_WATCH_OVER);
    const struct edge_totals *sum = totals(wire);
    assert_int_equal(sum->calls, 1);
    assert_int_equal(sum->errors, errors);
    assert_int_equal(sum->aborted, aborted);
    assert_int_equal(sum->abandoned, abandoned);
    assert_int_equal(sum->resets, resets);
}

#define HALF_REPLY "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf"

static void a_response_that_the_caller_resets_after_its_fin_is_abandoned(void **state)
{
    say(*state, CLIENT, GET("/a"));
    hang_up(*state, CLIENT);
    say(*state, SERVER, REPLY(503));
    hang_up(*state, SERVER);
    assert_false(connection_is_finished(((struct wire *)*state)->connection));
    reset(*state, CLIENT);
    expect(*state, "/a=503 ", 0);
    expect_failures(*state, 0, 0, 1, 1);
}

static void a_caller_that_only_finished_sending_has_not_given_up(void **state)
{
    struct wire *wire = *state;

    say(wire, CLIENT, GET("/a"));
    hang_up(wire, CLIENT);
    say(wire, SERVER, REPLY(200));
    wait_seconds(wire, 2);
    assert_string_equal(wire->calls, "/a=200 ");
    hang_up(wire, SERVER);
    assert_true(connection_is_finished(wire->connection));
    reset(wire, CLIENT);
    expect_failures(wire, 0, 0, 0, 0);
}

static void late_calls_have_a_cap(void **state)
{
    struct wire *wire = *state;
    char request[2048];

    snprintf(request, sizeof request, "GET /%02000d HTTP/1.1\r\n\r\n", 0);
    for (int count = 0; count < 600; count++)
        say(wire, CLIENT, request);
    hang_up(wire, CLIENT);
    for (int count = 0; count < 600; count++)
        say(wire, SERVER, REPLY(200));
    reset(wire, CLIENT);
    assert_int_equal(totals(wire)->calls, 600);
    assert_in_range(totals(wire)->abandoned, 100, 300);
    assert_int_equal(counters_limit(&wire->tracking->counters, "late_calls"), 1);
}

static void a_close_in_mid_body_aborts_the_call(void **state)
{
    ask(*state, GET("/a"), HALF_REPLY);
    hang_up(*state, SERVER);
    expect_failures(*state, 1, 1, 0, 0);
}

static void a_reset_in_mid_body_aborts_the_call_of_a_half_closed_caller(void **state)
{
    say(*state, CLIENT, GET("/a"));
    hang_up(*state, CLIENT);
    say(*state, SERVER, HALF_REPLY);
    reset(*state, SERVER);
    reset(*state, CLIENT);
    expect_failures(*state, 1, 1, 0, 1);
}

static void a_caller_that_leaves_a_stream_is_no_failure(void **state)
{
    ask(*state, GET("/a"), HALF_REPLY);
    hang_up(*state, CLIENT);
    hang_up(*state, SERVER);
    expect_failures(*state, 0, 0, 0, 0);
}

static void a_body_whose_end_was_lost_is_not_aborted(void **state)
{
    ask(*state, GET("/a"), "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    make(*state, SERVER, SLICE("0\r\n\r\n"));
    hang_up(*state, SERVER);
    expect_failures(*state, 0, 0, 0, 0);
}

static void a_request_is_waiting_from_five_seconds_until_its_response(void **state)
{
    struct wire *wire = *state;

    say(wire, CLIENT, GET("/a") GET("/b"));
    wait_seconds(wire, 4);
    assert_int_equal(totals(wire)->waiting, 0);
    wait_seconds(wire, 1);
    assert_int_equal(totals(wire)->waiting, 2);
    say(wire, SERVER, REPLY(200));
    wait_seconds(wire, 100);
    graph_reset(wire->tracking->graph);
    assert_int_equal(totals(wire)->waiting, 1);
    reset(wire, SERVER);
    assert_int_equal(totals(wire)->waiting, 0);
}

static void a_request_is_still_waiting_when_the_watch_ends(void **state)
{
    struct wire *wire = *state;

    say(wire, CLIENT, GET("/a"));
    wait_seconds(wire, 6);
    close_wire(wire, CONNECTION_WATCH_OVER);
    assert_int_equal(totals(wire)->waiting, 1);
    assert_int_equal(totals(wire)->unanswered, 0);
}

static void a_request_times_out_once(void **state)
{
    struct wire *wire = *state;

    say(wire, CLIENT, GET("/a"));
    wait_seconds(wire, 59);
    assert_string_equal(wire->calls, "");
    wait_seconds(wire, 2);
    assert_string_equal(wire->calls, "/a=0 ");
    say(wire, SERVER, REPLY(500));
    ask(wire, GET("/b"), REPLY(200));
    expect(wire, "/a=0 /b=200 ", 0);
}

static void a_lost_response_that_was_acknowledged_is_not_unanswered(void **state)
{
    say(*state, CLIENT, GET("/a"));
    make(*state, SERVER, SLICE(REPLY(500)));
    say(*state, CLIENT, "");
    wait_seconds(*state, 70);
    ask(*state, GET("/b"), REPLY(200));
    expect(*state, "/b=200 ", 1);
}

static void lost_first_bytes_leave_the_next_message_recognised(void **state)
{
    make(*state, CLIENT, SLICE("POST /a HTTP/1.1\r\nContent-Le"));
    ask(*state, "ngth: 2\r\n\r\n{}", REPLY(500));
    ask(*state, GET("/b"), REPLY(200));
    expect(*state, "/b=200 ", 1);
}

static void a_lost_chunk_header_costs_no_call(void **state)
{
    ask(*state, GET("/a"), CHUNKED_HEAD);
    make(*state, SERVER, SLICE("4\r\n"));
    say(*state, SERVER, "text\r\n0\r\n\r\n");
    ask(*state, GET("/b"), REPLY(201));
    expect(*state, "/a=200 /b=201 ", 1);
}

/* As when talkmap was stopped and the kernel's buffer overflowed; the last round is a Unix socket's, with no ACKs. */
static void an_outage_of_both_directions_shifts_no_pair(void **state)
{
    struct wire *wire = *state;

    for (unsigned round = 0; round < 2; round++) {
        wire->flags = round ? SEGMENT_ORDERED : SEGMENT_ORDERED | SEGMENT_ACK;
        say(wire, CLIENT, GET("/a"));
        wire->next[CLIENT] += 100000;
        wire->next[SERVER] += 100000;
        say(wire, SERVER, REPLY(500));
        ask(wire, GET("/b"), REPLY(200));
        ask(wire, GET("/c"), REPLY(201));
        wait_seconds(wire, 2);
    }
    assert_null(strstr(wire->calls, "/a"));
    assert_non_null(strstr(wire->calls, "/b=200 /c=201 "));
    assert_string_equal(strrchr(wire->calls, '/'), "/c=201 ");
    assert_int_equal(wire->tracking->counters.gaps, 4);
}

static void a_join_passes_over_the_old_response(void **state)
{
    say(*state, SERVER, REPLY(500));
    ask(*state, GET("/b"), REPLY(200));
    expect(*state, "/b=200 ", 0);
}

static void a_join_does_not_give_the_old_response_to_a_new_request(void **state)
{
    ask(*state, GET("/b"), REPLY(500));
    say(*state, SERVER, REPLY(200));
    ask(*state, GET("/c"), REPLY(201));
    expect(*state, "/c=201 ", 0);
}

static void a_join_notices_that_the_first_response_is_lost(void **state)
{
    say(*state, CLIENT, GET("/a"));
    make(*state, SERVER, SLICE(REPLY(500)));
    ask(*state, GET("/b"), REPLY(200));
    ask(*state, GET("/c"), REPLY(201));
    wait_seconds(*state, 6);
    expect(*state, "/b=200 /c=201 ", 1);
    assert_int_equal(totals(*state)->response_bytes, 3 * strlen(REPLY(200)));
}

static void a_join_passes_over_a_request_whose_response_came_first(void **state)
{
    struct segment request = make(*state, CLIENT, SLICE(GET("/a")));

    say(*state, SERVER, REPLY(500));
    show(*state, CLIENT, request);
    ask(*state, GET("/b"), REPLY(200));
    expect(*state, "/b=200 ", 0);
}

static void the_protocol_overrules_a_guess_of_the_client(void **state)
{
    struct wire *wire = *state;

    connection_set_client(wire->connection, SERVER, false);
    ask(wire, GET("/a"), REPLY(200));
    expect(wire, "/a=200 ", 0);
    assert_int_equal(tracking_only_edge(wire->tracking)->port, 80);
}

static void keep_alives_and_strays_are_no_bytes(void **state)
{
    struct wire *wire = *state;
    struct segment probe = {.sequence = wire->next[CLIENT] - 1, .length = 1, .payload = SLICE("\0")};
    struct segment stray = {.sequence = 1U << 30, .length = 5, .payload = SLICE("stray")};

    assert_false(show(wire, CLIENT, probe));
    ask(wire, GET("/a"), REPLY(200));
    probe.sequence = wire->next[CLIENT] - 1;
    assert_false(show(wire, CLIENT, probe));
    assert_false(show(wire, CLIENT, stray));
    assert_false(show(wire, CLIENT, stray));
    expect(wire, "/a=200 ", 0);
    assert_int_equal(totals(wire)->request_bytes, strlen(GET("/a")));
}

static void a_lone_nul_that_overtakes_the_handshake_is_a_byte(void **state)
{
    struct wire *wire = *state;

    connection_set_first_sequence(wire->connection, SERVER, wire->next[SERVER]);
    assert_true(show(wire, CLIENT, make(wire, CLIENT, SLICE("\0"))));
    assert_int_equal(totals(wire)->request_bytes, 1);
}

static void far_segments_that_follow_each_other_are_a_loss(void **state)
{
    struct wire *wire = *state;

    wire->next[CLIENT] += 3 * GIGABYTE;
    say(wire, CLIENT, "one");
    say(wire, CLIENT, "two");
    expect(wire, "", 1);
    assert_int_equal(totals(wire)->request_bytes, 3 * GIGABYTE + 6);
}

static void a_total_measures_a_loss_of_over_four_gibibytes(void **state)
{
    struct wire *wire = *state;
    struct stream_total total = {wire->next[SERVER], strlen(REPLY_HEAD(200, 9000000000)) + 9 * GIGABYTE, true, false};

    wire->flags |= SEGMENT_ORDERED;
    say(wire, CLIENT, GET("/a"));
    connection_set_total(wire->connection, SERVER, &total, wire->tracking->now_ns);
    say(wire, SERVER, REPLY_HEAD(200, 9000000000));
    total.reported = true;
    connection_set_total(wire->connection, SERVER, &total, wire->tracking->now_ns);
    wire->next[SERVER] += (uint32_t)(9 * GIGABYTE);
    ask(wire, GET("/b"), REPLY(201));
    connection_set_total(wire->connection, SERVER, &total, wire->tracking->now_ns);
    expect(wire, "/a=200 /b=201 ", 1);
    assert_int_equal(totals(wire)->response_bytes, total.total + strlen(REPLY(201)));
}

static const char FILLER[60000];

static void send_behind_a_hole(struct wire *wire, unsigned count)
{
    wire->next[CLIENT] += 10;
    while (count--)
        show(wire, CLIENT, make(wire, CLIENT, (struct slice){FILLER, sizeof FILLER}));
}

static void a_hole_is_given_up_at_the_cap_of_a_stream(void **state)
{
    struct wire *wire = *state;

    say(wire, CLIENT, POST("/a", 300010));
    send_behind_a_hole(wire, 5);
    assert_int_equal(counters_limit(&wire->tracking->counters, "reorder_bytes"), 1);
    say(wire, SERVER, REPLY(200));
    expect(wire, "/a=200 ", 1);
}

static void holes_are_given_up_at_the_cap_of_all_streams(void **state)
{
    struct wire *wire = *state;
    struct connection *connections[160];

    close_wire(wire, CONNECTION_DISCARDED);
    for (size_t index = 0; index < ARRAY_LENGTH(connections); index++) {
        open_connection(wire);
        connection_set_first_sequence(wire->connection, CLIENT, wire->next[CLIENT]);
        send_behind_a_hole(wire, 4);
        connections[index] = wire->connection;
    }
    assert_true(counters_limit(&wire->tracking->counters, "reorder_memory") > 0);
    for (size_t index = 0; index < ARRAY_LENGTH(connections); index++) {
        wire->connection = connections[index];
        close_wire(wire, CONNECTION_ENDED);
    }
    assert_int_equal(totals(wire)->request_bytes, ARRAY_LENGTH(connections) * (10 + 4 * sizeof FILLER));
}

static void an_unacknowledged_hole_is_waited_for_half_a_minute(void **state)
{
    struct wire *wire = *state;

    send_behind_a_hole(wire, 1);
    wait_seconds(wire, 29);
    assert_int_equal(wire->tracking->counters.gaps, 0);
    wait_seconds(wire, 2);
    assert_int_equal(wire->tracking->counters.gaps, 1);
}

static void a_text_proxy_header_is_passed_over(void **state)
{
    ask(*state, "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n" GET("/a"), REPLY(200));
    expect(*state, "/a=200 ", 0);
}

static void a_binary_proxy_header_is_passed_over(void **state)
{
    show(*state, CLIENT, make(*state, CLIENT, SLICE("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0cxxxxyyyyppqq")));
    say(*state, CLIENT, "G");
    ask(*state, "ET /a HTTP/1.1\r\n\r\n", REPLY(200));
    expect(*state, "/a=200 ", 0);
}

static void an_unknown_protocol_wants_no_more_and_has_no_gaps(void **state)
{
    struct wire *wire = *state;

    assert_int_equal(connection_appetite(wire->connection), APPETITE_ALL);
    say(wire, CLIENT, "\x01\x02\x03 none that is known\n");
    assert_int_equal(connection_appetite(wire->connection), APPETITE_NONE);
    wire->next[SERVER] += 100;
    ask(wire, GET("/a"), REPLY(200));
    expect(wire, "", 0);
    assert_int_equal(totals(wire)->response_bytes, 100 + strlen(REPLY(200)));
}

static void a_joined_bulk_transfer_wants_only_turns(void **state)
{
    struct wire *wire = *state;

    for (size_t sent = 0; sent < MIB; sent += sizeof FILLER)
        show(wire, SERVER, make(wire, SERVER, (struct slice){FILLER, sizeof FILLER}));
    assert_int_equal(connection_appetite(wire->connection), APPETITE_TURNS);
    ask(wire, GET("/a"), REPLY(200));
    assert_int_equal(connection_appetite(wire->connection), APPETITE_ALL);
    expect(wire, "/a=200 ", 0);
}

static void an_open_connection_moves_to_its_new_edge(void **state)
{
    struct wire *wire = *state;

    ask(wire, GET("/a"), REPLY(200));
    wait_seconds(wire, 2);
    connection_set_party(wire->connection, SERVER, &(struct party){.address = address_at("10.0.0.3", 80)});
    ask(wire, GET("/b"), REPLY(200));
    const struct snapshot *snapshot = tracking_finish(wire->tracking);
    assert_int_equal(snapshot->edge_count, 2);
    for (size_t index = 0; index < 2; index++) {
        assert_int_equal(snapshot->edges[index].totals.calls, 1);
        assert_int_equal(snapshot->edges[index].totals.connections, !index);
        assert_int_equal(snapshot->edges[index].totals.open_connections, index);
    }
}

static void a_discarded_connection_adds_nothing_more(void **state)
{
    assert_int_equal(totals(*state)->open_connections, 1);
    say(*state, CLIENT, GET("/a"));
    close_wire(*state, CONNECTION_DISCARDED);
    expect(*state, "", 0);
    assert_int_equal(totals(*state)->request_bytes, 0);
    assert_int_equal(totals(*state)->open_connections, 0);
}

static void a_connection_weighs_once_in_the_round_trip(void **state)
{
    struct wire *wire = *state;

    for (uint64_t estimate = 1; estimate <= 3; estimate++) {
        connection_set_round_trip(wire->connection, estimate * MILLISECOND_NS);
        wait_seconds(wire, 3);
    }
    assert_int_equal(totals(wire)->rtt_count, 1);
    close_wire(wire, CONNECTION_ENDED);
    assert_int_equal(totals(wire)->rtt_sum_ns, 3 * MILLISECOND_NS);
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, set_up_fresh, tear_down)
#define JOINED(test) cmocka_unit_test_setup_teardown(test, set_up_joined, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(a_response_waits_for_the_request_that_it_acknowledges),
        FRESH(a_fin_waits_for_the_bytes_before_it),
        FRESH(a_fin_within_held_bytes_takes_none_away),
        FRESH(a_request_after_the_servers_fin_is_unanswered),
        FRESH(a_reset_ends_calls_and_late_bytes_still_count),
        FRESH(a_response_that_the_caller_resets_after_its_fin_is_abandoned),
        FRESH(a_caller_that_only_finished_sending_has_not_given_up),
        FRESH(late_calls_have_a_cap),
        FRESH(a_close_in_mid_body_aborts_the_call),
        FRESH(a_reset_in_mid_body_aborts_the_call_of_a_half_closed_caller),
        FRESH(a_caller_that_leaves_a_stream_is_no_failure),
        FRESH(a_body_whose_end_was_lost_is_not_aborted),
        FRESH(a_request_is_waiting_from_five_seconds_until_its_response),
        FRESH(a_request_is_still_waiting_when_the_watch_ends),
        FRESH(a_request_times_out_once),
        FRESH(a_lost_response_that_was_acknowledged_is_not_unanswered),
        FRESH(lost_first_bytes_leave_the_next_message_recognised),
        FRESH(a_lost_chunk_header_costs_no_call),
        FRESH(an_outage_of_both_directions_shifts_no_pair),
        JOINED(a_join_passes_over_the_old_response),
        JOINED(a_join_does_not_give_the_old_response_to_a_new_request),
        JOINED(a_join_notices_that_the_first_response_is_lost),
        JOINED(a_join_passes_over_a_request_whose_response_came_first),
        JOINED(the_protocol_overrules_a_guess_of_the_client),
        JOINED(keep_alives_and_strays_are_no_bytes),
        JOINED(a_lone_nul_that_overtakes_the_handshake_is_a_byte),
        FRESH(far_segments_that_follow_each_other_are_a_loss),
        FRESH(a_total_measures_a_loss_of_over_four_gibibytes),
        FRESH(a_hole_is_given_up_at_the_cap_of_a_stream),
        FRESH(holes_are_given_up_at_the_cap_of_all_streams),
        FRESH(an_unacknowledged_hole_is_waited_for_half_a_minute),
        FRESH(a_text_proxy_header_is_passed_over),
        FRESH(a_binary_proxy_header_is_passed_over),
        FRESH(an_unknown_protocol_wants_no_more_and_has_no_gaps),
        JOINED(a_joined_bulk_transfer_wants_only_turns),
        FRESH(an_open_connection_moves_to_its_new_edge),
        FRESH(a_discarded_connection_adds_nothing_more),
        FRESH(a_connection_weighs_once_in_the_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
