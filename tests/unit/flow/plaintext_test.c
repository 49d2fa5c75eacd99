/* A TLS connection whose source also gives its plaintext. */
#include <stdlib.h>

#include "flow/flow.h"
#include "support/tracking.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define REQUEST "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
#define RESPONSE(status) "HTTP/1.1 " #status " Any\r\nContent-Length: 2\r\n\r\nok"
#define CLIENT_HELLO "\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"

struct secret {
    struct tracking *tracking;
    struct connection *connection;
    uint32_t wire[2];
    uint32_t plain[2];
};

static const char *explain(void *source, const struct conversation *conversation)
{
    return "no library";
}

static void send_ciphertext(struct secret *secret, unsigned side, struct slice bytes, unsigned flags)
{
    connection_add_segment(secret->connection, side,
                           &(struct segment){secret->tracking->now_ns, secret->wire[side], 0, (uint32_t)bytes.length,
                                             SEGMENT_ORDERED | flags, bytes});
    secret->wire[side] += (uint32_t)bytes.length;
}

static int set_up(void **state)
{
    struct secret *secret = calloc(1, sizeof *secret);

    assert_int_equal(tracking_set_up(state), 0);
    secret->tracking = *state;
    flow_explain_tls(secret->tracking->flow, explain, NULL);
    secret->connection = connection_open(secret->tracking->flow, TRANSPORT_TCP, NULL, secret->tracking->now_ns);
    connection_set_party(secret->connection, CLIENT, &(struct party){.address = address_at("10.0.0.1", 40000)});
    connection_set_party(secret->connection, SERVER, &(struct party){.address = address_at("10.0.0.2", 443)});
    connection_set_client(secret->connection, CLIENT, true);
    connection_establish(secret->connection, true);
    for (unsigned side = 0; side < 2; side++)
        connection_set_first_sequence(secret->connection, side, 0);
    send_ciphertext(secret, CLIENT, SLICE(CLIENT_HELLO), 0);
    *state = secret;
    return 0;
}

static int tear_down(void **state)
{
    struct secret *secret = *state;

    *state = secret->tracking;
    free(secret);
    return tracking_tear_down(state);
}

static void start(struct secret *secret, uint64_t seen_since_ns)
{
    secret->plain[CLIENT] = secret->plain[SERVER] = 0;
    connection_start_plaintext(secret->connection, seen_since_ns);
}

static bool say(struct secret *secret, unsigned side, const char *text)
{
    struct segment segment = {secret->tracking->now_ns += MICROSECOND_NS,
                              secret->plain[side],
                              secret->plain[!side],
                              (uint32_t)strlen(text),
                              SEGMENT_ORDERED | SEGMENT_ACK,
                              slice_of(text)};

    secret->plain[side] += segment.length;
    return connection_add_plaintext(secret->connection, side, &segment);
}

static const struct snapshot_edge *finish(struct secret *secret, enum connection_end end)
{
    connection_close(secret->connection, end, secret->tracking->now_ns);
    return tracking_only_edge(secret->tracking);
}

static void calls_come_from_the_plaintext_and_bytes_from_the_wire(void **state)
{
    struct secret *secret = *state;

    start(secret, 1);
    say(secret, CLIENT, REQUEST);
    say(secret, SERVER, RESPONSE(200));
    const struct snapshot_edge *edge = finish(secret, CONNECTION_ENDED);
    assert_true(edge->tls);
    assert_string_equal(edge->protocol, "http1");
    assert_string_equal(edge->tls_unread, "");
    assert_int_equal(edge->totals.calls, 1);
    assert_int_equal(edge->totals.connections, 1);
    assert_int_equal(edge->totals.request_bytes, sizeof CLIENT_HELLO - 1);
    assert_int_equal(edge->totals.response_bytes, 0);
}

static void without_plaintext_the_edge_says_why(void **state)
{
    send_ciphertext(*state, SERVER, SLICE("\x16\x03\x03"), 0);
    const struct snapshot_edge *edge = finish(*state, CONNECTION_ENDED);

    assert_string_equal(edge->protocol, "tls");
    assert_string_equal(edge->tls_unread, "no library");
}

static void a_response_may_be_read_after_the_server_has_hung_up(void **state)
{
    struct secret *secret = *state;

    start(secret, 1);
    say(secret, CLIENT, REQUEST);
    send_ciphertext(secret, SERVER, SLICE(""), SEGMENT_FIN);
    say(secret, SERVER, RESPONSE(200));
    say(secret, CLIENT, REQUEST);
    const struct snapshot_edge *edge = finish(secret, CONNECTION_WATCH_OVER);
    assert_int_equal(edge->totals.calls, 1);
    assert_int_equal(edge->totals.unanswered, 1);
}

static void a_lost_response_is_a_gap_and_pairs_nothing(void **state)
{
    struct secret *secret = *state;

    start(secret, 1);
    say(secret, CLIENT, REQUEST);
    secret->plain[SERVER] += sizeof RESPONSE(200) - 1;
    secret->tracking->now_ns += SECOND_NS;
    say(secret, CLIENT, REQUEST);
    say(secret, SERVER, RESPONSE(500));
    const struct snapshot_edge *edge = finish(secret, CONNECTION_ENDED);
    assert_int_equal(secret->tracking->counters.gaps, 1);
    assert_int_equal(edge->totals.calls, 1);
    assert_int_equal(edge->totals.unanswered, 0);
}

static void a_second_start_never_pairs_with_the_first(void **state)
{
    struct secret *secret = *state;

    start(secret, 1);
    say(secret, CLIENT, REQUEST);
    start(secret, 1);
    say(secret, SERVER, RESPONSE(500));
    say(secret, CLIENT, REQUEST);
    say(secret, SERVER, RESPONSE(200));
    const struct snapshot_edge *edge = finish(secret, CONNECTION_ENDED);
    assert_int_equal(edge->totals.calls, 1);
    assert_int_equal(edge->totals.errors, 0);
}

static void an_unknown_protocol_wants_no_more(void **state)
{
    struct secret *secret = *state;

    start(secret, 1);
    assert_false(say(secret, CLIENT, "SSH-2.0-OpenSSH_9.2 \x01\x02 is in no known protocol\r\n"));
    const struct snapshot_edge *edge = finish(secret, CONNECTION_ENDED);
    assert_true(edge->tls);
    assert_string_equal(edge->protocol, "unknown");
}

static void probes_that_came_after_the_connection_join_it(void **state)
{
    struct secret *secret = *state;

    start(secret, secret->tracking->now_ns + 1);
    assert_true(say(secret, SERVER, "~~~ the end of some body ~~~"));
    say(secret, CLIENT, REQUEST);
    say(secret, SERVER, RESPONSE(200));
    assert_int_equal(finish(secret, CONNECTION_ENDED)->totals.calls, 1);
}

#define SECRET(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SECRET(calls_come_from_the_plaintext_and_bytes_from_the_wire),
        SECRET(without_plaintext_the_edge_says_why),
        SECRET(a_response_may_be_read_after_the_server_has_hung_up),
        SECRET(a_lost_response_is_a_gap_and_pairs_nothing),
        SECRET(a_second_start_never_pairs_with_the_first),
        SECRET(an_unknown_protocol_wants_no_more),
        SECRET(probes_that_came_after_the_connection_join_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
