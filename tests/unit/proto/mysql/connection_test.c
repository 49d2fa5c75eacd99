/* Detection, logins, compression, losses and limits. */
#include <stdlib.h>
#include <zlib.h>

#include "base/macros.h"
#include "proto/mysql/compression.h"
#include "proto/sql/statements.h"
#include "support/mysql_talk.h"

static int open_session(void **state)
{
    struct session *session = calloc(1, sizeof *session);

    assert_non_null(session);
    session->parser = parser_open(&MYSQL_PROTOCOL);
    *state = session;
    return 0;
}

static int close_session(void **state)
{
    struct session *session = *state;

    parser_free(session->parser);
    free(session);
    return 0;
}

static enum probe_result probe(struct slice head, bool stream_start)
{
    return MYSQL_PROTOCOL.probe(&(struct probe_input){head, TRANSPORT_TCP, stream_start});
}

/* No beginning of them may be refused. */
static void assert_detected(struct packets *packets, bool stream_start, enum probe_result wanted)
{
    struct slice bytes = packets_bytes(packets);

    for (size_t length = 1; length < bytes.length; length++)
        assert_int_not_equal(probe(slice_head(bytes, length), stream_start), PROBE_NO);
    assert_int_equal(probe(bytes, stream_start), wanted);
    assert_int_equal(MYSQL_PROTOCOL.probe(&(struct probe_input){bytes, TRANSPORT_UNIX, stream_start}), wanted);
    assert_int_equal(MYSQL_PROTOCOL.probe(&(struct probe_input){bytes, TRANSPORT_UDP, stream_start}), PROBE_NO);
    *packets = (struct packets){0};
}

static void it_is_detected_at_its_start_and_in_mid_stream(void **state)
{
    struct packets packets = {0};

    packets_greeting(&packets, UINT32_MAX);
    assert_detected(&packets, true, PROBE_FROM_SERVER);
    packets_error(&packets, 1040, "Too many connections");
    assert_detected(&packets, true, PROBE_FROM_SERVER);
    packets_login(&packets, MYSQL_USUAL_CAPABILITIES | MYSQL_CAN_TLS);
    assert_detected(&packets, true, PROBE_FROM_CLIENT);
    packets_command(&packets, COM_QUERY, SLICE("/* app */ SELECT 1"));
    assert_detected(&packets, false, PROBE_FROM_CLIENT);
    packets_command(&packets, COM_STMT_CLOSE, SLICE("\1\0\0\0"));
    packets_execute(&packets, 7, 0);
    assert_detected(&packets, false, PROBE_FROM_CLIENT);
    packets.sequence = 1;
    packets_ok(&packets, 0, 0);
    assert_detected(&packets, false, PROBE_FROM_SERVER);
    packets.sequence = 1;
    packets_rows(&packets, 1);
    assert_int_equal(probe(packets_bytes(&packets), false), PROBE_FROM_SERVER);
}

static void other_traffic_is_not_taken_for_it(void **state)
{
    const struct slice others[] = {
        SLICE("\1\0\0\0\x0e"),
        SLICE("\6\0\0\0\3hello"),
        SLICE("\x09\0\0\0\3\x08\1\x12\4name"),
        SLICE("\x0a\0\0\0\x17\1\0\0\0\0\0\0\0\0"),
        SLICE("\7\0\0\0\n\5hello"),                                    /* protobuf behind a length */
        SLICE("\x14\0\0\0\3\0\0\0\0\0\0\0\xdd\7\0\0\0\0\0\0\0\0\0\0"), /* MongoDB */
        SLICE("\0\0\0\x0e\0\x12\0\3\0\0\0\1\0\2id\0\0"),               /* Kafka */
        SLICE("\5\0\0\0\x0b\x08\5\x1a\0"),                             /* the X protocol */
        SLICE("\0\0\0\x08\4\xd2\x16\x2f"),                             /* PostgreSQL */
        SLICE("\x09\0\0\0\3select 1 and more text"),
        SLICE("SSH-2.0-OpenSSH_9.2\r\n"),
    };
    uint64_t seed = 1;

    for (size_t index = 0; index < 2 * ARRAY_LENGTH(others); index++)
        assert_int_equal(probe(others[index / 2], index % 2), PROBE_NO);
    assert_int_equal(probe(SLICE("\x09\0\0\0\3select 1"), true), PROBE_NO);
    for (size_t round = 0; round < 200000; round++) {
        char bytes[68] = {(char)(1 + random_below(&seed, 64)), 0, 0, (char)random_below(&seed, 3)};

        for (size_t at = MYSQL_HEADER_SIZE; at < sizeof bytes; at++)
            bytes[at] = (char)random_below(&seed, 256);
        assert_in_range(probe((struct slice){bytes, MYSQL_HEADER_SIZE + (size_t)bytes[0]}, round % 2), PROBE_NO,
                        PROBE_MORE);
    }
}

static void a_login_may_take_many_turns(void **state)
{
    struct session *session = *state;
    const struct slice turns[] = {
        SLICE("\xfe"
              "caching_sha2_password\0salt"),
        SLICE("\3" MYSQL_PASSWORD),
        SLICE("\1\4"),
        SLICE("\2"),
        SLICE("\1-----BEGIN PUBLIC KEY-----"),
        SLICE("\x16" MYSQL_PASSWORD),
        SLICE("\0\0\0\2\0\0\0"),
    };

    greet(session);
    parser_client(session->parser, "PROXY TCP4 192.0.2.1 192.0.2.2 40000 3306\r\n");
    packets_login(&session->out, MYSQL_USUAL_CAPABILITIES);
    client_sends(session);
    for (size_t index = 0; index < ARRAY_LENGTH(turns); index++) {
        session->out.sequence = (uint8_t)(2 + index);
        packets_add(&session->out, turns[index]);
        packets_send(&session->out, session->parser, index % 2 ? FROM_CLIENT : FROM_SERVER);
    }
    query(session, "commit");
    answer_ok(session);
    assert_string_equal(parser_summary(session->parser), "COMMIT OK");
    assert_int_equal(session->parser->counters.limit_count, 0);
}

static void a_refused_login_is_no_call(void **state)
{
    struct session *session = *state;

    greet(session);
    packets_login(&session->out, MYSQL_USUAL_CAPABILITIES);
    client_sends(session);
    session->out.sequence = 2;
    packets_add(&session->out, SLICE("\xfeplugin"));
    server_sends(session);
    session->out.sequence = 3;
    packets_add(&session->out, SLICE(MYSQL_PASSWORD));
    client_sends(session);
    session->out.sequence = 4;
    answer_error(session, 1045, "Access denied");
    assert_calls(session, "LOGIN 1045 refused");
    assert_slice(call_at(session, 0)->login_error, "Access denied");
    assert_slice(call_at(session, 0)->request->body, "");
}

static void an_error_in_place_of_the_greeting_refuses_the_login(void **state)
{
    struct session *session = *state;

    parser_feed(session->parser, FROM_SERVER, SLICE("\x17\0\0\0\xff\x10\4Too many connections"));
    assert_calls(session, "LOGIN 1040 refused");
    assert_slice(call_at(session, 0)->login_error, "Too many connections");
}

static void a_change_of_user_may_be_refused(void **state)
{
    struct session *session = *state;

    log_in(session, 0);
    command(session, COM_CHANGE_USER, SLICE("kim\0" MYSQL_PASSWORD));
    answer_error(session, 1045, "Access denied");
    query(session, "commit");
    answer_ok(session);
    assert_calls(session, "LOGIN 1045 refused, COMMIT OK");
}

static void assert_waiting(struct session *session, uint32_t count)
{
    parser_wait(session->parser, WAITING_NS);
    assert_int_equal(session->parser->context.waiting, count);
}

static void a_login_waits_while_it_is_the_turn_of_the_server(void **state)
{
    struct session *session = *state;

    greet(session);
    packets_login(&session->out, MYSQL_USUAL_CAPABILITIES);
    client_sends(session);
    assert_waiting(session, 1);
    session->out.sequence = 2;
    packets_add(&session->out, SLICE("\xfeplugin"));
    server_sends(session);
    assert_waiting(session, 0);
    session->out.sequence = 3;
    packets_add(&session->out, SLICE(MYSQL_PASSWORD));
    client_sends(session);
    assert_waiting(session, 1);
    assert_calls(session, "LOGIN unanswered");
}

static void a_server_that_shuts_down_fails_an_idle_connection(void **state)
{
    struct session *session = *state;

    log_in(session, 0);
    answer_error(session, 4031, "disconnected because of inactivity");
    answer_error(session, 1053, "Server shutdown in progress");
    assert_calls(session, "IDLE 1053");
    assert_true(call_at(session, 0)->error);
}

static void either_side_may_leave_early(void **state)
{
    struct session *session = *state;

    log_in(session, 0);
    command(session, COM_STMT_PREPARE, SLICE("select gone from a"));
    query(session, "select * from b");
    assert_waiting(session, 2);
    session->parser->context.client_hung_up = true;
    answer_error(session, 1054, "Unknown column");
    packets_rows(&session->out, 2);
    server_sends(session);
    parser_server_leaves(session->parser);
    assert_calls(session, "PREPARE SELECT a 1054 late, SELECT b OK aborted");
}

static void what_the_server_offers_counts_only_if_the_login_takes_it(void **state)
{
    struct session *session = *state;

    greet(session);
    parser_gap(session->parser, FROM_CLIENT, 77);
    session->out.sequence = 2;
    answer_ok(session);
    query(session, "select * from a");
    answer_rows(session, 2);
    assert_calls(session, "SELECT a OK");
    assert_slice(call_at(session, 0)->response->body, "2 rows");
}

static void tls_takes_over_behind_the_request_for_it(void **state)
{
    struct session *session = *state;
    const char bytes[39] = {32, 0, 0, 1, 0, 0x0a, [36] = 0x16, 3, 1};
    struct parse_context *context = &session->parser->context;

    greet(session);
    assert_int_equal(MYSQL_PROTOCOL.feed(session->parser->state, context, FROM_CLIENT, (struct slice){bytes, 39}),
                     PARSE_OPAQUE);
    assert_string_equal(context->successor, "tls");
    assert_slice(context->unread, "\x16\3\1");
}

static void tls_takes_over_when_the_request_was_lost(void **state)
{
    struct session *session = *state;

    greet(session);
    parser_gap(session->parser, FROM_CLIENT, 36);
    assert_int_equal(parser_client(session->parser, "\x16\3\1\2\1\1"), PARSE_OPAQUE);
    assert_string_equal(session->parser->context.successor, "tls");
}

static void plaintext_from_tls_begins_with_the_login(void **state)
{
    struct session *session = *state;

    packets_login(&session->out, MYSQL_USUAL_CAPABILITIES | MYSQL_CAN_TLS);
    client_sends(session);
    session->out.sequence = 3;
    answer_ok(session);
    query(session, "commit");
    answer_ok(session);
    assert_string_equal(parser_summary(session->parser), "COMMIT OK");
}

static void send_frame(struct session *session, enum direction from, bool deflated)
{
    uint8_t frame[sizeof session->out.data + 64] = {0};
    size_t plain = session->out.length;
    uLongf length = sizeof frame - MYSQL_FRAME_HEADER_SIZE;

    if (deflated)
        assert_int_equal(compress(frame + MYSQL_FRAME_HEADER_SIZE, &length, (Bytef *)session->out.data, plain), Z_OK);
    else
        memcpy(frame + MYSQL_FRAME_HEADER_SIZE, session->out.data, length = plain);
    for (size_t at = 0; at < 3; at++) {
        frame[at] = (uint8_t)(length >> 8 * at);
        frame[4 + at] = deflated ? (uint8_t)(plain >> 8 * at) : 0;
    }
    frame[3] = from == FROM_SERVER;
    session->out.length = 0;
    parser_feed(session->parser, from, (struct slice){(char *)frame, MYSQL_FRAME_HEADER_SIZE + length});
}

static void compressed_call(struct session *session, const char *text, bool deflated)
{
    packets_command(&session->out, COM_QUERY, slice_of(text));
    send_frame(session, FROM_CLIENT, deflated);
    packets_rows(&session->out, 500);
    send_frame(session, FROM_SERVER, true);
    packets_end(&session->out, 0);
    send_frame(session, FROM_SERVER, false);
}

static void compression_is_read_and_found_again(void **state)
{
    struct session *session = *state;

    log_in(session, MYSQL_CAN_COMPRESS);
    compressed_call(session, "select * from a", false);
    session->parser->split = 1;
    compressed_call(session, "select * from b", true);
    session->parser->split = 0;
    parser_feed(session->parser, FROM_CLIENT, SLICE("\4\0\0\0\x40\0\0junk"));
    assert_int_equal(limit(session, "unreadable_messages"), 1);
    parser_gap(session->parser, FROM_SERVER, 10);
    compressed_call(session, "select * from c", true);
    assert_calls(session, "SELECT a OK, SELECT b OK, SELECT c OK");
    assert_slice(call_at(session, 1)->response->body, "500 rows");
}

static void compression_is_noticed_in_mid_stream(void **state)
{
    struct session *session = *state;

    assert_int_equal(probe(SLICE("\x0d\0\0\0\0\0\0\x09\0\0\0\3select 1"), false), PROBE_FROM_CLIENT);
    compressed_call(session, "select * from a", false);
    assert_calls(session, "SELECT a OK");
}

static void zstd_is_counted_as_unreadable(void **state)
{
    struct session *session = *state;

    log_in(session, MYSQL_CAN_ZSTD);
    assert_null(session->parser->state);
    assert_int_equal(limit(session, "unreadable_messages"), 1);
}

static void a_gap_within_a_packet_costs_nothing(void **state)
{
    struct session *session = *state;
    char text[2000] = "select * from a ";

    log_in(session, 0);
    packets_command(&session->out, COM_QUERY, (struct slice){text, sizeof text});
    session->out.length -= 1000;
    client_sends(session);
    assert_int_equal(parser_gap(session->parser, FROM_CLIENT, 1000), PARSE_OK);
    packets_rows(&session->out, 0);
    packets_add(&session->out, (struct slice){text, sizeof text});
    session->out.length -= 1000;
    uint8_t sequence = session->out.sequence;
    server_sends(session);
    assert_int_equal(parser_gap(session->parser, FROM_SERVER, 1000), PARSE_OK);
    session->out.sequence = sequence;
    answer_error(session, 1317, "interrupted");
    assert_string_equal(parser_summary(session->parser), "SELECT a 1317");
    assert_true(call_at(session, 0)->request->truncated);
}

static void a_result_that_lost_rows_keeps_its_time(void **state)
{
    struct session *session = *state;

    log_in(session, 0);
    for (size_t ends = 0; ends < 2; ends++) {
        query(session, "select * from big");
        packets_rows(&session->out, 2);
        server_sends(session);
        assert_int_equal(parser_gap(session->parser, FROM_SERVER, 5000), PARSE_LOST);
        session->parser->context.time_ns += MILLISECOND_NS;
        parser_server(session->parser, "the rest of a row");
        if (ends)
            packets_end(&session->out, 0);
        server_sends(session);
    }
    parser_wait(session->parser, SECOND_NS);
    assert_string_equal(parser_summary(session->parser), "SELECT big unknown, SELECT big OK");
    assert_int_equal(call_at(session, 1)->end_ns - call_at(session, 1)->start_ns, MILLISECOND_NS);
    assert_int_equal(limit(session, "unnamed_calls"), 1);
}

static void a_lost_response_costs_one_call_and_no_statement(void **state)
{
    struct session *session = *state;

    log_in(session, 0);
    prepare(session, "select * from a", 1);
    query(session, "select * from lost");
    parser_gap(session->parser, FROM_SERVER, 11);
    execute(session, 1, 0);
    answer_rows(session, 1);
    assert_calls(session, "PREPARE SELECT a OK, SELECT a OK");
    assert_int_equal(limit(session, "unpaired_calls"), 1);
}

static void a_command_whose_end_and_response_are_lost_takes_no_other(void **state)
{
    struct session *session = *state;
    char text[300] = "select * from lost";

    log_in(session, 0);
    packets_command(&session->out, COM_QUERY, (struct slice){text, sizeof text});
    session->out.length -= 10;
    client_sends(session);
    parser_gap(session->parser, FROM_SERVER, 11);
    parser_gap(session->parser, FROM_CLIENT, 10);
    query(session, "commit");
    answer_ok(session);
    assert_calls(session, "COMMIT OK");
}

static void a_response_too_many_undoes_the_held_calls_and_their_ids(void **state)
{
    struct session *session = *state;

    prepare(session, "select * from a", 1);
    packets_prepared(&session->out, 2, 0, 0);
    server_sends(session);
    execute(session, 1, 0);
    answer_ok(session);
    assert_calls(session, "unknown OK");
    assert_int_equal(limit(session, "unpaired_calls"), 1);
}

static void a_busy_pooled_connection_is_soon_believed(void **state)
{
    struct session *session = *state;

    for (size_t count = 1; count <= 40; count++) {
        query(session, "commit");
        answer_ok(session);
        assert_int_equal(session->parser->call_count, count <= 32 ? 0 : count);
    }
}

static void commands_past_the_cap_are_counted_and_never_paired(void **state)
{
    struct session *session = *state;

    log_in(session, 0);
    for (size_t count = 0; count < PAIRING_MAX_CALLS + 5; count++)
        query(session, "commit");
    answer_ok(session);
    query(session, "select * from late");
    for (size_t count = 0; count < PAIRING_MAX_CALLS + 5; count++)
        answer_ok(session);
    query(session, "rollback");
    answer_ok(session);
    parser_close(session->parser, CLOSE_ENDED);
    assert_int_equal(session->parser->call_count, PAIRING_MAX_CALLS + 1);
    assert_slice(call_at(session, PAIRING_MAX_CALLS)->endpoint, "ROLLBACK");
    assert_int_equal(limit(session, "pending_calls"), 5);
    assert_int_equal(limit(session, "unpaired_calls"), 1);
}

static void held_calls_have_a_cap(void **state)
{
    struct session *session = *state;

    query(session, "commit");
    for (size_t count = 0; count < PAIRING_MAX_CALLS + 5; count++) {
        query(session, "commit");
        answer_ok(session);
    }
    assert_int_equal(session->parser->call_count, 0);
    assert_int_equal(limit(session, "unpaired_calls"), 5);
}

#define SESSION_TEST(test) cmocka_unit_test_setup_teardown(test, open_session, close_session)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_detected_at_its_start_and_in_mid_stream),
        cmocka_unit_test(other_traffic_is_not_taken_for_it),
        SESSION_TEST(a_login_may_take_many_turns),
        SESSION_TEST(what_the_server_offers_counts_only_if_the_login_takes_it),
        SESSION_TEST(a_refused_login_is_no_call),
        SESSION_TEST(an_error_in_place_of_the_greeting_refuses_the_login),
        SESSION_TEST(a_change_of_user_may_be_refused),
        SESSION_TEST(a_login_waits_while_it_is_the_turn_of_the_server),
        SESSION_TEST(a_server_that_shuts_down_fails_an_idle_connection),
        SESSION_TEST(either_side_may_leave_early),
        SESSION_TEST(tls_takes_over_behind_the_request_for_it),
        SESSION_TEST(tls_takes_over_when_the_request_was_lost),
        SESSION_TEST(plaintext_from_tls_begins_with_the_login),
        SESSION_TEST(compression_is_read_and_found_again),
        SESSION_TEST(compression_is_noticed_in_mid_stream),
        SESSION_TEST(zstd_is_counted_as_unreadable),
        SESSION_TEST(a_gap_within_a_packet_costs_nothing),
        SESSION_TEST(a_result_that_lost_rows_keeps_its_time),
        SESSION_TEST(a_lost_response_costs_one_call_and_no_statement),
        SESSION_TEST(a_command_whose_end_and_response_are_lost_takes_no_other),
        SESSION_TEST(a_response_too_many_undoes_the_held_calls_and_their_ids),
        SESSION_TEST(a_busy_pooled_connection_is_soon_believed),
        SESSION_TEST(commands_past_the_cap_are_counted_and_never_paired),
        SESSION_TEST(held_calls_have_a_cap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
