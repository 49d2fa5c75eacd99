/* Which packets make an edge fail, and which only look as if they did. */
#include "graph/trouble.h"
#include "support/tracking.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define HEAD "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n"

static struct talk begin(void **state)
{
    return talk_plain(tracking_start(state, (struct scope){0}, NULL), 40000);
}

static struct talk begin_with_request(void **state)
{
    struct talk talk = begin(state);

    talk_open(&talk);
    talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
    return talk;
}

/* `trouble` is the edge's only one, or NULL. */
static const struct edge_totals *expect(struct talk *talk, const char *trouble)
{
    const struct edge_totals *totals = &tracking_only_edge(talk->tracking)->totals;
    struct trouble troubles[TROUBLE_KINDS];

    assert_int_equal(trouble_list(totals, troubles), trouble != NULL);
    if (trouble) {
        assert_string_equal(troubles[0].name, trouble);
        assert_int_equal(troubles[0].count, 1);
    }
    return totals;
}

static void expect_connect_ms(const struct talk *talk, uint64_t milliseconds)
{
    assert_int_equal(talk->tracking->snapshot->edges->connect_latency.max_ns, milliseconds * MILLISECOND_NS);
}

static void bounce(struct talk *talk, struct packet packet)
{
    talk_show(talk, CLIENT,
              (struct packet){.transport = packet.transport, .bounced = true, .sequence = packet.sequence});
}

static void a_repeated_syn_is_a_slow_connect(void **state)
{
    struct talk talk = begin(state);
    struct packet syn = talk_send(&talk, CLIENT, TCP_SYN, "");

    for (int repeat = 0; repeat < 2; repeat++) {
        tracking_wait(talk.tracking, SECOND_NS);
        talk_show(&talk, CLIENT, syn);
    }
    talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
    talk_send(&talk, CLIENT, TCP_ACK, "");
    expect(&talk, "slow_connects");
    expect_connect_ms(&talk, 2004);
}

static void a_copy_of_a_syn_is_not(void **state)
{
    struct talk talk = begin(state);

    talk_show(&talk, CLIENT, talk_send(&talk, CLIENT, TCP_SYN, ""));
    talk_show(&talk, SERVER, talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, ""));
    talk_send(&talk, CLIENT, TCP_ACK, "");
    expect(&talk, NULL);
    expect_connect_ms(&talk, 4);
}

static struct talk repeat_syn_ack(void **state, uint64_t pause_ns)
{
    struct talk talk = begin(state);

    talk_send(&talk, CLIENT, TCP_SYN, "");
    struct packet answer = talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
    talk_send(&talk, CLIENT, TCP_ACK, "");
    tracking_wait(talk.tracking, pause_ns);
    talk_show(&talk, SERVER, answer);
    talk_call(&talk);
    return talk;
}

static void a_full_accept_queue_repeats_the_syn_ack(void **state)
{
    struct talk talk = repeat_syn_ack(state, SECOND_NS);

    assert_int_equal(expect(&talk, "slow_connects")->connections, 1);
}

static void a_deferred_accept_is_healthy(void **state)
{
    struct talk talk = repeat_syn_ack(state, 31 * SECOND_NS);

    expect(&talk, NULL);
}

static void a_missed_ack_does_not_lengthen_the_connect(void **state)
{
    struct talk talk = begin(state);

    talk_send(&talk, CLIENT, TCP_SYN, "");
    talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
    tracking_wait(talk.tracking, 20 * SECOND_NS);
    talk_send(&talk, SERVER, TCP_ACK, "hello");
    assert_int_equal(expect(&talk, NULL)->connections, 1);
    expect_connect_ms(&talk, 1);
}

static void a_lone_syn_ack_is_nothing(void **state)
{
    struct talk talk = begin(state);

    for (int seconds = 100; seconds; seconds /= 7) {
        talk.taps[0].client.port++;
        talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
        tracking_wait(talk.tracking, seconds * SECOND_NS);
    }
    talk_send(&talk, CLIENT, TCP_RST, "");
    assert_int_equal(tracking_finish(talk.tracking)->edge_count, 0);
}

static void a_health_check_that_resets_has_connected(void **state)
{
    struct talk talk = begin(state);

    talk_send(&talk, CLIENT, TCP_SYN, "");
    talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
    talk_send(&talk, CLIENT, TCP_RST | TCP_ACK, "");
    const struct edge_totals *totals = expect(&talk, NULL);
    assert_int_equal(totals->connections, 1);
    assert_int_equal(totals->resets, 1);
}

static void a_refused_syn_may_get_in_when_repeated(void **state)
{
    struct talk talk = begin(state);
    struct packet syn = talk_send(&talk, CLIENT, TCP_SYN, "");

    talk_send(&talk, SERVER, TCP_RST | TCP_ACK, "");
    talk_show(&talk, CLIENT, syn);
    talk_send(&talk, SERVER, TCP_SYN | TCP_ACK, "");
    talk_call(&talk);
    assert_int_equal(expect(&talk, "failed_connects")->calls, 1);
}

static void icmp_fails_only_the_connect_that_it_quotes(void **state)
{
    struct talk talk = begin(state);

    bounce(&talk, talk_send(&talk, CLIENT, TCP_SYN, ""));
    talk.taps[0].client.port++;
    talk_send(&talk, CLIENT, TCP_SYN, "");
    bounce(&talk, (struct packet){.sequence = 7});
    talk.taps[0].client.port++;
    talk_open(&talk);
    bounce(&talk, talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST));
    talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    assert_int_equal(expect(&talk, "failed_connects")->calls, 1);
}

static void icmp_may_be_all_that_shows_of_a_connect(void **state)
{
    struct talk talk = begin(state);
    struct packet syn = talk_make(&talk, CLIENT, TCP_SYN, "");

    syn.bounced = true;
    talk_show(&talk, CLIENT, syn);
    talk_show(&talk, CLIENT, syn);
    expect(&talk, "failed_connects");
}

static void icmp_leaves_a_query_unanswered_at_once(void **state)
{
    struct talk talk = begin(state);
    struct slice query = SLICE("\1\2\1\0\0\1\0\0\0\0\0\0\2db\4test\0\0\1\0\1");
    struct packet packet = {.transport = TRANSPORT_UDP, .length = query.length, .payload = query};

    talk_show(&talk, CLIENT, packet);
    bounce(&talk, packet);
    expect(&talk, "unanswered");
}

static void a_caller_that_resets_the_response_had_given_up(void **state)
{
    struct talk talk = begin_with_request(state);

    talk_send(&talk, CLIENT, TCP_FIN | TCP_ACK, "");
    talk_send(&talk, SERVER, TCP_FIN | TCP_ACK, TALK_RESPONSE);
    talk_send(&talk, CLIENT, TCP_RST | TCP_ACK, "");
    assert_int_equal(expect(&talk, "abandoned")->resets, 1);
}

static void one_that_acknowledges_it_had_only_finished_sending(void **state)
{
    struct talk talk = begin_with_request(state);

    talk_send(&talk, CLIENT, TCP_FIN | TCP_ACK, "");
    talk_send(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    talk_send(&talk, CLIENT, TCP_ACK, "");
    talk_send(&talk, CLIENT, TCP_RST, "");
    assert_int_equal(expect(&talk, NULL)->calls, 1);
}

static void a_response_to_such_a_caller_can_be_aborted(void **state)
{
    struct talk talk = begin_with_request(state);

    talk_send(&talk, SERVER, TCP_ACK, HEAD);
    talk_send(&talk, CLIENT, TCP_FIN | TCP_ACK, "");
    talk_send(&talk, SERVER, TCP_ACK, "half");
    talk_send(&talk, CLIENT, TCP_ACK, "");
    talk_send(&talk, SERVER, TCP_FIN | TCP_ACK, "");
    assert_int_equal(expect(&talk, "errors")->aborted, 1);
}

static void a_caller_may_leave_a_response(void **state)
{
    struct talk talk = begin_with_request(state);

    talk_send(&talk, SERVER, TCP_ACK, HEAD);
    talk_close(&talk);
    assert_int_equal(expect(&talk, NULL)->resets, 0);
}

static void an_end_may_overtake_the_response(void **state)
{
    static const uint8_t ends[] = {TCP_RST, TCP_FIN | TCP_ACK};
    struct talk talk = begin(state);

    for (size_t index = 0; index < sizeof ends; index++) {
        talk.taps[0].client.port++;
        talk_open(&talk);
        talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
        talk_send(&talk, SERVER, TCP_ACK, HEAD);
        struct packet body = talk_make(&talk, SERVER, TCP_ACK, "complete");
        talk_send(&talk, SERVER, ends[index], "");
        talk_show(&talk, SERVER, body);
    }
    const struct edge_totals *totals = expect(&talk, NULL);
    assert_int_equal(totals->calls, 2);
    assert_int_equal(totals->resets, 1);
}

static void a_reset_aborts_a_response_whose_rest_never_comes(void **state)
{
    struct talk talk = begin_with_request(state);

    talk_send(&talk, SERVER, TCP_ACK, HEAD);
    struct packet reset = talk_make(&talk, SERVER, TCP_RST, "");
    reset.sequence += 4;
    talk_show(&talk, SERVER, reset);
    assert_int_equal(expect(&talk, "errors")->resets, 1);
}

static void a_request_waits_at_the_end(void **state)
{
    struct talk talk = begin_with_request(state);

    tracking_wait(talk.tracking, 4 * SECOND_NS);
    talk.taps[0].client.port++;
    talk_open(&talk);
    talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
    tracking_wait(talk.tracking, SECOND_NS);
    expect(&talk, "waiting");
}

static void send_if(struct talk *talk, unsigned seen, unsigned side, uint8_t flags, const char *payload)
{
    struct packet packet = talk_make(talk, side, flags, payload);

    if (side == seen)
        talk_show(talk, side, packet);
}

static void call_one_way(struct talk *talk, unsigned seen)
{
    send_if(talk, seen, CLIENT, TCP_ACK, TALK_REQUEST);
    send_if(talk, seen, SERVER, TCP_ACK, TALK_RESPONSE);
    send_if(talk, seen, CLIENT, TCP_ACK, "");
}

/* Each bit of `form` chooses one thing about the connection. */
static void talk_one_way(struct talk *talk, unsigned form)
{
    unsigned seen = form & 1;

    if (form & 2) {
        send_if(talk, seen, CLIENT, TCP_SYN, "");
        send_if(talk, seen, SERVER, TCP_SYN | TCP_ACK, "");
        send_if(talk, seen, CLIENT, TCP_ACK, "");
    }
    for (int call = 0; call < (form & 4 ? 3 : 1); call++) {
        tracking_wait(talk->tracking, form & 8 ? 7 * SECOND_NS : 0);
        call_one_way(talk, seen);
    }
    if (form & 16) {
        send_if(talk, seen, SERVER, TCP_FIN | TCP_ACK, "");
        send_if(talk, seen, CLIENT, TCP_FIN | TCP_ACK, "");
        send_if(talk, seen, SERVER, TCP_ACK, "");
    }
}

static void either_direction_alone_is_healthy(void **state)
{
    struct talk talk = begin(state);

    for (unsigned form = 0; form < 32; form++) {
        talk.taps[0].client.port++;
        talk_one_way(&talk, form);
    }
    const struct edge_totals *totals = expect(&talk, NULL);
    assert_int_equal(totals->connections, 16);
    assert_int_equal(totals->response_bytes, 64 * strlen(TALK_RESPONSE));
}

static void one_direction_still_shows_a_hung_server(void **state)
{
    struct talk talk = begin(state);

    call_one_way(&talk, CLIENT);
    talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
    tracking_wait(talk.tracking, 6 * SECOND_NS);
    expect(&talk, "waiting");
}

static void a_reset_may_be_what_acknowledges_the_reply(void **state)
{
    struct talk talk = begin(state);

    talk_send(&talk, CLIENT, TCP_ACK, TALK_REQUEST);
    talk_make(&talk, SERVER, TCP_ACK, TALK_RESPONSE);
    talk_send(&talk, CLIENT, TCP_RST | TCP_ACK, "");
    expect(&talk, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACKING_TEST(a_repeated_syn_is_a_slow_connect),
        TRACKING_TEST(a_copy_of_a_syn_is_not),
        TRACKING_TEST(a_full_accept_queue_repeats_the_syn_ack),
        TRACKING_TEST(a_deferred_accept_is_healthy),
        TRACKING_TEST(a_missed_ack_does_not_lengthen_the_connect),
        TRACKING_TEST(a_lone_syn_ack_is_nothing),
        TRACKING_TEST(a_health_check_that_resets_has_connected),
        TRACKING_TEST(a_refused_syn_may_get_in_when_repeated),
        TRACKING_TEST(icmp_fails_only_the_connect_that_it_quotes),
        TRACKING_TEST(icmp_may_be_all_that_shows_of_a_connect),
        TRACKING_TEST(icmp_leaves_a_query_unanswered_at_once),
        TRACKING_TEST(a_caller_that_resets_the_response_had_given_up),
        TRACKING_TEST(one_that_acknowledges_it_had_only_finished_sending),
        TRACKING_TEST(a_response_to_such_a_caller_can_be_aborted),
        TRACKING_TEST(a_caller_may_leave_a_response),
        TRACKING_TEST(an_end_may_overtake_the_response),
        TRACKING_TEST(a_reset_aborts_a_response_whose_rest_never_comes),
        TRACKING_TEST(a_request_waits_at_the_end),
        TRACKING_TEST(either_direction_alone_is_healthy),
        TRACKING_TEST(one_direction_still_shows_a_hung_server),
        TRACKING_TEST(a_reset_may_be_what_acknowledges_the_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
