/* The life of a connection at one point of capture. */
#include "base/macros.h"
#include "flow/flow.h"
#include "support/tracking.h"
#include "support/unit.h"
#include "talkmap/time.h"

static struct talk begin(void **state)
{
    return talk_plain(tracking_start(state, (struct scope){0}, NULL), 40000);
}

static const struct edge_totals *expect(struct talk *talk, uint64_t connections, uint64_t calls, uint64_t failed)
{
    const struct snapshot_edge *edge = tracking_only_edge(talk->tracking);

    assert_int_equal(edge->port, talk->taps[0].server.port);
    assert_int_equal(edge->totals.connections, connections);
    assert_int_equal(edge->totals.calls, calls);
    assert_int_equal(edge->totals.failed_connects, failed);
    assert_int_equal(edge->totals.request_bytes, calls * strlen(TALK_REQUEST));
    assert_int_equal(edge->totals.response_bytes, calls * strlen(TALK_RESPONSE));
    return &edge->totals;
}

static void a_handshake_gives_roles_and_a_round_trip(void **state)
{
    struct talk talk = begin(state);

    talk.taps[0].client.port = 22;
    talk.taps[0].server.port = 50000;
    talk_open(&talk);
    talk_call(&talk);
    const struct edge_totals *totals = expect(&talk, 1, 1, 0);
    assert_int_equal(totals->open_connections, 1);
    assert_int_equal(totals->rtt_count, 1);
    assert_int_equal(totals->rtt_sum_ns, 2 * MILLISECOND_NS);
}

static void the_first_packets_may_come_in_any_order(void **state)
{
    struct talk talk = begin(state);
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        static const unsigned sides[] = {CLIENT, SERVER, CLIENT, CLIENT};
        unsigned order[] = {0, 1, 2, 3, random_below(&seed, 4)};
        struct packet packets[4];

        talk.taps[0].client.port++;
        packets[0] = talk_make(&talk, CLIENT, TCP_SYN, "");
        packets[1] = talk_make(&talk, SERVER, TCP_SYN | TCP_ACK, "");
        packets[2] = talk_make(&talk, CLIENT, TCP_ACK, "");
        packets[3] = talk_make(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
        for (uint32_t left = ARRAY_LENGTH(order); left; left--) {
            unsigned *chosen = &order[random_below(&seed, left)];
            talk_show(&talk, sides[*chosen], packets[*chosen]);
            *chosen = order[left - 1];
        }
        talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
        talk_close(&talk);
    }
    assert_int_equal(expect(&talk, 300, 300, 0)->open_connections, 0);
}

static void it_may_start_at_the_syn_ack(void **state)
{
    struct talk talk = begin(state);

    talk_make(&talk, CLIENT, TCP_SYN, "");
    talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
    talk_call(&talk);
    assert_int_equal(expect(&talk, 1, 1, 0)->rtt_count, 0);
}

static void fast_open_data_is_parsed(void **state)
{
    struct talk talk = begin(state);

    talk_send(&talk, CLIENT, TCP_SYN, TALK_REQUEST);
    talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
    talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    expect(&talk, 1, 1, 0);
}

static void in_mid_stream_the_ports_give_the_roles(void **state)
{
    struct talk talk = begin(state);

    talk_send(&talk, SERVER, TCP_ACK, "\xfe\xfe\xfe");
    const struct snapshot_edge *edge = tracking_only_edge(talk.tracking);
    assert_int_equal(edge->port, 80);
    assert_int_equal(edge->totals.response_bytes, 3);
    assert_int_equal(edge->totals.connections, 0);
    assert_int_equal(edge->totals.open_connections, 1);
}

static void a_new_syn_reuses_the_tuple(void **state)
{
    struct talk talk = begin(state);

    talk_open(&talk);
    talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
    struct packet late = talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    talk.next[CLIENT] += 70000;
    talk.next[SERVER] -= 5000000;
    talk_open(&talk);
    talk_show(&talk, SERVER, late);
    talk_call(&talk);
    assert_int_equal(expect(&talk, 2, 2, 0)->open_connections, 1);
}

static void late_packets_start_nothing(void **state)
{
    struct talk talk = begin(state);

    talk_open(&talk);
    struct packet late = talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
    talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    talk_close(&talk);
    tracking_wait(talk.tracking, 2 * SECOND_NS);
    talk_show(&talk, CLIENT, late);
    assert_int_equal(expect(&talk, 1, 1, 0)->open_connections, 0);
}

static void strays_make_no_edge(void **state)
{
    struct talk talk = begin(state);

    talk_send(&talk, CLIENT, TCP_ACK, "");
    talk_send(&talk, CLIENT, TCP_FIN | TCP_ACK, "");
    talk_send(&talk, SERVER, TCP_RST, "why");
    assert_int_equal(tracking_finish(talk.tracking)->edge_count, 0);
}

static void only_a_reset_in_the_window_ends_it(void **state)
{
    struct talk talk = begin(state);

    talk_open(&talk);
    struct packet forged = talk_make(&talk, SERVER, TCP_RST, "");
    forged.sequence += 1U << 30;
    talk_show(&talk, SERVER, forged);
    talk_call(&talk);
    talk_send(&talk, SERVER, TCP_RST, "");
    assert_int_equal(expect(&talk, 1, 1, 0)->open_connections, 0);
}

static void a_refusal_is_a_failed_connect(void **state)
{
    struct talk talk = begin(state);

    for (int attempt = 0; attempt < 3; attempt++) {
        talk_send(&talk, CLIENT, TCP_SYN, "");
        talk_send(&talk, SERVER, TCP_RST | TCP_ACK, "");
    }
    expect(&talk, 0, 0, 3);
}

static void repeated_syns_are_one_attempt(void **state)
{
    struct talk talk = begin(state);
    struct packet syn = talk_send(&talk, CLIENT, TCP_SYN, "");

    for (int pause = 1; pause <= 32; pause *= 2) {
        for (int second = 0; second < pause; second++)
            tracking_wait(talk.tracking, SECOND_NS);
        talk_show(&talk, CLIENT, syn);
    }
    tracking_wait(talk.tracking, 100 * SECOND_NS);
    assert_int_equal(expect(&talk, 0, 0, 1)->retransmits, 6);
}

static void a_syn_just_before_the_end_has_not_failed(void **state)
{
    struct talk talk = begin(state);

    talk_send(&talk, CLIENT, TCP_SYN, "");
    assert_int_equal(tracking_finish(talk.tracking)->edge_count, 0);
}

static void copies_and_keep_alives_are_no_retransmits(void **state)
{
    struct talk talk = begin(state);

    talk.taps[talk.tap_count++] = talk.taps[0];
    talk_open(&talk);
    talk_show(&talk, CLIENT, talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST));
    talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    talk.next[CLIENT]--;
    talk_send(&talk, CLIENT, TCP_ACK, "?");
    assert_int_equal(expect(&talk, 1, 1, 0)->retransmits, 1);
}

static void a_silent_udp_conversation_ends(void **state)
{
    struct talk talk = begin(state);

    talk.transport = TRANSPORT_UDP;
    talk_send(&talk, SERVER, 0, "an answer");
    tracking_wait(talk.tracking, 61 * SECOND_NS);
    const struct snapshot_edge *edge = tracking_only_edge(talk.tracking);
    assert_int_equal(edge->port, 80);
    assert_int_equal(edge->totals.response_bytes, 9);
    assert_int_equal(edge->totals.open_connections, 0);
}

static void the_port_scope_matches_either_end(void **state)
{
    struct tracking *tracking = tracking_start(state, (struct scope){.ports = {{40001, 40001}}, .port_count = 1}, NULL);
    struct talk talk;

    for (uint16_t port = 40000; port < 40003; port++) {
        talk = talk_plain(tracking, port);
        talk_open(&talk);
        talk_call(&talk);
    }
    expect(&talk, 1, 1, 0);
}

/* Every connection has the same sequence numbers, which must not join them. */
static void flood(struct talk *talk, uint32_t count, uint8_t flags, const char *payload)
{
    struct packet packet = talk_make(talk, CLIENT, flags, payload);

    packet.time_ns = talk->tracking->now_ns;
    packet.source = address_at("10.1.0.0", 0);
    packet.destination = talk->taps[0].server;
    for (uint32_t index = 0; index < count; index++) {
        packet.source.ip[15] = (uint8_t)(index >> 15);
        packet.source.port = (uint16_t)(index | 0x8000);
        tracker_add_packet(talk->tracking->tracker, 0, &packet);
    }
}

static struct edge_totals sum_edges(const struct snapshot *snapshot)
{
    struct edge_totals sum = {0};

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        sum.calls += snapshot->edges[index].totals.calls;
        sum.connections += snapshot->edges[index].totals.connections;
        sum.failed_connects += snapshot->edges[index].totals.failed_connects;
        sum.request_bytes += snapshot->edges[index].totals.request_bytes;
    }
    return sum;
}

static void a_syn_flood_is_counted_and_spares_real_connections(void **state)
{
    struct talk talk = begin(state);
    struct talk attacker = talk_plain(talk.tracking, 0);

    talk_open(&talk);
    talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
    flood(&attacker, 3 * FLOW_MAX_CONNECTIONS, TCP_SYN, "");
    talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    tracking_wait(talk.tracking, 10 * SECOND_NS);
    struct edge_totals sum = sum_edges(tracking_finish(talk.tracking));
    assert_int_equal(sum.calls, 1);
    assert_int_equal(sum.connections, 1);
    assert_int_equal(sum.failed_connects, 3 * FLOW_MAX_CONNECTIONS);
    assert_int_equal(counters_limit(&talk.tracking->counters, "connections"), 2 * FLOW_MAX_CONNECTIONS + 1);
}

static void past_the_cap_bytes_still_count(void **state)
{
    struct talk talk = begin(state);

    flood(&talk, FLOW_MAX_CONNECTIONS + 10, TCP_ACK, "\xfe");
    assert_int_equal(sum_edges(tracking_finish(talk.tracking)).request_bytes, FLOW_MAX_CONNECTIONS + 10);
    assert_int_equal(counters_limit(&talk.tracking->counters, "connections"), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACKING_TEST(a_handshake_gives_roles_and_a_round_trip),
        TRACKING_TEST(the_first_packets_may_come_in_any_order),
        TRACKING_TEST(it_may_start_at_the_syn_ack),
        TRACKING_TEST(fast_open_data_is_parsed),
        TRACKING_TEST(in_mid_stream_the_ports_give_the_roles),
        TRACKING_TEST(a_new_syn_reuses_the_tuple),
        TRACKING_TEST(late_packets_start_nothing),
        TRACKING_TEST(strays_make_no_edge),
        TRACKING_TEST(only_a_reset_in_the_window_ends_it),
        TRACKING_TEST(a_refusal_is_a_failed_connect),
        TRACKING_TEST(repeated_syns_are_one_attempt),
        TRACKING_TEST(a_syn_just_before_the_end_has_not_failed),
        TRACKING_TEST(copies_and_keep_alives_are_no_retransmits),
        TRACKING_TEST(a_silent_udp_conversation_ends),
        TRACKING_TEST(the_port_scope_matches_either_end),
        TRACKING_TEST(a_syn_flood_is_counted_and_spares_real_connections),
        TRACKING_TEST(past_the_cap_bytes_still_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
