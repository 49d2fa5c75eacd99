/* One conversation at several points of capture, and its owners. */
#include "base/macros.h"
#include "proc/identity/process.h"
#include "support/tracking.h"
#include "support/unit.h"
#include "talkmap/time.h"

enum {
    LEFT = 11,
    HOST,
    RIGHT
};

/* A client in LEFT calls 10.9.9.9:80. HOST masquerades it and sends it on to 10.0.1.2:8080 in RIGHT. */
static struct talk through_nat(struct tracking *tracking)
{
    struct talk talk = talk_plain(tracking, 0);
    struct tap before = {address_at("10.0.0.2", 40000), address_at("10.9.9.9", 80), LEFT, 2, true};
    struct tap after = {address_at("10.0.1.1", 40000), address_at("10.0.1.2", 8080), HOST, 3, true};

    talk.taps[0] = before;
    talk.taps[1] = (struct tap){before.client, before.server, HOST, 2, false};
    talk.taps[2] = after;
    talk.taps[3] = (struct tap){after.client, after.server, RIGHT, 2, false};
    talk.tap_count = 4;
    return talk;
}

/* Knows the two sockets of `through_nat`, and a proxy in HOST that listens at the address before DNAT. */
static struct {
    struct owner_finder finder;
    struct process *client;
    struct process *server;
    struct process *proxy;
    bool busy;
    bool closed;
} machine;

static struct owner find(struct owner_finder *finder, const struct owner_query *query)
{
    struct owner owner = {.party = {NULL, query->local, query->netns}, .as_of_ns = 1};

    if (machine.busy) {
        owner.match = OWNER_DEFERRED;
        owner.provisional = true;
    } else if (query->netns == LEFT && query->local.port == 40000) {
        owner.match = OWNER_SOCKET;
        owner.party.process = machine.client;
    } else if (query->netns == HOST && query->local.port == 80) {
        owner.match = OWNER_LISTENER;
        owner.party.process = machine.proxy;
    } else if (query->netns == RIGHT && query->local.port == 8080) {
        owner.match = OWNER_SOCKET;
        owner.party.process = machine.server;
        owner.listens = true;
        owner.proofs = PROOF_PID;
    }
    return owner;
}

static bool is_gone(struct owner_finder *finder, const struct owner_query *query)
{
    return machine.closed;
}

static struct talk begin_live(void **state, struct scope scope)
{
    machine.finder = (struct owner_finder){.find = find, .is_gone = is_gone};
    machine.busy = machine.closed = false;
    return through_nat(tracking_start(state, scope, &machine.finder));
}

static const struct edge_totals *expect_one_edge(struct talk *talk, uint64_t calls)
{
    const struct snapshot_edge *edge = tracking_only_edge(talk->tracking);

    assert_string_equal(edge->source->name, "client");
    assert_string_equal(edge->target->name, "server");
    assert_int_equal(edge->port, 8080);
    assert_int_equal(edge->totals.calls, calls);
    assert_int_equal(edge->totals.retransmits, 0);
    return &edge->totals;
}

static void adopt(struct talk *talk, uint64_t client_bytes, uint64_t server_bytes)
{
    const struct old_socket sockets[] = {
        {RIGHT, 0, talk->taps[3].server, talk->taps[3].client, 0, server_bytes},
        {LEFT, 0, talk->taps[0].client, talk->taps[0].server, 0, client_bytes},
    };
    tracker_adopt(talk->tracking->tracker, sockets, ARRAY_LENGTH(sockets), talk->tracking->now_ns);
}

static void nat_gives_one_edge_to_the_real_port(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    talk_open(&talk);
    talk_call(&talk);
    talk_close(&talk);
    const struct edge_totals *totals = expect_one_edge(&talk, 1);
    assert_int_equal(totals->connections, 1);
    assert_int_equal(totals->request_bytes, strlen(TALK_REQUEST));
}

static void views_join_in_mid_stream(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    talk_call(&talk);
    assert_int_equal(expect_one_edge(&talk, 1)->open_connections, 1);
}

static void the_last_view_may_prove_the_scope(void **state)
{
    struct talk talk =
        begin_live(state, (struct scope){.pids = {2}, .pid_count = 1, .ports = {{8000, 8099}}, .port_count = 1});

    talk_open(&talk);
    talk_call(&talk);
    assert_int_equal(expect_one_edge(&talk, 1)->connections, 1);
}

static void what_is_not_proven_is_left_out(void **state)
{
    struct talk talk = begin_live(state, (struct scope){.pids = {2}, .pid_count = 1, .cgroup_count = 1});

    talk_open(&talk);
    talk_call(&talk);
    assert_int_equal(tracking_finish(talk.tracking)->edge_count, 0);
}

static void a_lookup_that_was_put_off_is_made_later(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    machine.busy = true;
    talk_open(&talk);
    machine.busy = false;
    tracking_wait(talk.tracking, 100 * MILLISECOND_NS);
    assert_int_equal(expect_one_edge(&talk, 0)->connections, 1);
}

static void idle_old_sockets_are_paired(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    adopt(&talk, 501, 500);
    const struct edge_totals *totals = expect_one_edge(&talk, 0);
    assert_int_equal(totals->open_connections, 1);
    assert_int_equal(totals->connections, 0);
}

static void unrelated_old_sockets_stay_apart(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    adopt(&talk, 900, 500);
    assert_int_equal(tracking_finish(talk.tracking)->edge_count, 2);
}

static void a_first_packet_pairs_old_sockets(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    adopt(&talk, 0, 0);
    talk_call(&talk);
    assert_int_equal(expect_one_edge(&talk, 1)->open_connections, 1);
}

static void an_idle_connection_ends_if_its_socket_is_gone(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    talk_open(&talk);
    machine.closed = true;
    tracking_wait(talk.tracking, 400 * SECOND_NS);
    assert_int_equal(expect_one_edge(&talk, 0)->open_connections, 0);
}

static void a_datagram_counts_as_often_as_it_was_sent(void **state)
{
    struct talk talk = begin_live(state, (struct scope){0});

    talk.transport = TRANSPORT_UDP;
    for (int round = 0; round < 4; round++) {
        talk.without_ip_ids = round >= 2;
        talk_send(&talk, CLIENT, 0, "ping");
        talk_send(&talk, SERVER, 0, "ok");
    }
    const struct edge_totals *totals = expect_one_edge(&talk, 0);
    assert_int_equal(totals->request_bytes, 16);
    assert_int_equal(totals->response_bytes, 8);
}

static void dnat_on_loopback_shows_a_tuple_for_each_direction(void **state)
{
    struct talk talk = talk_plain(tracking_start(state, (struct scope){0}, NULL), 0);
    const struct address servers[] = {address_at("127.0.0.2", 8080), address_at("127.0.0.9", 80)};
    const uint8_t flags[] = {TCP_SYN, TCP_SYN | TCP_ACK, TCP_ACK, TCP_ACK};
    const char *const payloads[] = {"", "", TALK_REQUEST, TALK_RESPONSE};

    for (unsigned step = 0; step < 4; step++) {
        talk.taps[0] = (struct tap){.client = address_at("127.0.0.1", 40000), .server = servers[step % 2]};
        talk_send(&talk, step % 2, flags[step], payloads[step]);
    }
    const struct snapshot_edge *edge = tracking_only_edge(talk.tracking);
    assert_int_equal(edge->port, 8080);
    assert_int_equal(edge->totals.calls, 1);
}

static void equal_loopback_traffic_in_two_namespaces_stays_apart(void **state)
{
    struct tracking *tracking = tracking_start(state, (struct scope){0}, NULL);

    for (unsigned round = 0; round < 4; round++) {
        struct talk talk = talk_plain(tracking, 0);
        talk.transport = round < 2 ? TRANSPORT_TCP : TRANSPORT_UDP;
        talk.taps[0] =
            (struct tap){address_at("127.0.0.1", 40000), address_at("127.0.0.1", 80), LEFT + round % 2, 1, false};
        talk_open(&talk);
        talk_call(&talk);
    }
    const struct snapshot *snapshot = tracking_finish(tracking);
    assert_int_equal(snapshot->edge_count, 4);
    for (size_t index = 0; index < snapshot->edge_count; index++)
        assert_int_equal(snapshot->edges[index].totals.request_bytes, strlen(TALK_REQUEST));
}

static void views_have_a_cap(void **state)
{
    struct talk talk = talk_plain(tracking_start(state, (struct scope){0}, NULL), 40000);
    struct packet syn = talk_make(&talk, CLIENT, TCP_SYN, "");

    for (talk.taps[0].netns = 1; talk.taps[0].netns <= 15; talk.taps[0].netns++)
        talk_show(&talk, CLIENT, syn);
    assert_int_equal(counters_limit(&talk.tracking->counters, "connection_views"), 3);
}

static struct process *process_called(struct process_namer *namer, uint32_t pid, const char *name)
{
    return process_create(
        namer, &(struct process_facts){.pid = pid, .executable_path = slice_of(name), .command = slice_of(name)});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACKING_TEST(nat_gives_one_edge_to_the_real_port),
        TRACKING_TEST(views_join_in_mid_stream),
        TRACKING_TEST(the_last_view_may_prove_the_scope),
        TRACKING_TEST(what_is_not_proven_is_left_out),
        TRACKING_TEST(a_lookup_that_was_put_off_is_made_later),
        TRACKING_TEST(idle_old_sockets_are_paired),
        TRACKING_TEST(unrelated_old_sockets_stay_apart),
        TRACKING_TEST(a_first_packet_pairs_old_sockets),
        TRACKING_TEST(an_idle_connection_ends_if_its_socket_is_gone),
        TRACKING_TEST(a_datagram_counts_as_often_as_it_was_sent),
        TRACKING_TEST(dnat_on_loopback_shows_a_tuple_for_each_direction),
        TRACKING_TEST(equal_loopback_traffic_in_two_namespaces_stays_apart),
        TRACKING_TEST(views_have_a_cap),
    };
    struct process_namer *namer = process_namer_create();

    machine.client = process_called(namer, 1, "client");
    machine.server = process_called(namer, 2, "server");
    machine.proxy = process_called(namer, 3, "proxy");
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    process_release(machine.client);
    process_release(machine.server);
    process_release(machine.proxy);
    process_namer_destroy(namer);
    return failures;
}
