#include "proto/tls/tls.h"

#include "base/macros.h"
#include "support/parser.h"
#include "support/unit.h"

#define ROOM (20 * KIB)

static enum probe_result probe(struct slice head, bool stream_start)
{
    return TLS_PROTOCOL.probe(&(struct probe_input){head, TRANSPORT_TCP, stream_start});
}

static void a_hello_names_its_sender(void **state)
{
    assert_int_equal(probe(SLICE("\x16\x03\x01\x02\x00\x01"), true), PROBE_FROM_CLIENT);
    assert_int_equal(probe(SLICE("\x16\x03\x03\x00\x7a\x02"), true), PROBE_FROM_SERVER);
    assert_int_equal(probe(SLICE("\x16\x03\x01\x02"), true), PROBE_MORE);
}

static void ciphertext_is_known_only_in_mid_stream(void **state)
{
    assert_int_equal(probe(SLICE("\x17\x03\x03\x40\x11\x9c"), false), PROBE_FROM_CLIENT);
    assert_int_equal(probe(SLICE("\x14\x03\x03\x00\x01\x01\x17\x03\x03"), false), PROBE_FROM_CLIENT);
    assert_int_equal(probe(SLICE("\x17\x03\x03\x40\x11\x9c"), true), PROBE_NO);
}

static void other_bytes_are_refused(void **state)
{
    assert_int_equal(probe(SLICE("G"), true), PROBE_NO);
    assert_int_equal(probe(SLICE("\x16\x00\x00\x00\x03\x01"), true), PROBE_NO);
    assert_int_equal(probe(SLICE("\x17\x03\x03\xff\xff\x00"), false), PROBE_NO);
    assert_int_equal(probe(SLICE("\x14\x03\x03\x00\x01\x01not a record"), false), PROBE_NO);
}

static size_t put_number(char *place, size_t number)
{
    place[0] = (char)(number >> 8);
    place[1] = (char)number;
    return 2;
}

/* A hello whose server name follows `padding` bytes of another extension, in records of up to `record_size`. */
static struct slice make_hello(char *wire, const char *name, size_t padding, size_t record_size)
{
    char hello[ROOM] = "\x01\0\0\0\x03\x03";
    size_t length = 4 + 34 + 1;
    size_t used = 0;

    length += put_number(hello + length, 2) + 2;
    length += put_number(hello + length, 0x0100);
    length += put_number(hello + length, 4 + padding + (*name ? 9 + strlen(name) : 0));
    length += put_number(hello + length, 21);
    length += put_number(hello + length, padding) + padding;
    if (*name) {
        length += put_number(hello + length, 0);
        length += put_number(hello + length, strlen(name) + 5);
        length += put_number(hello + length, strlen(name) + 3) + 1;
        length += put_number(hello + length, strlen(name));
        length = (size_t)(stpcpy(hello + length, name) - hello);
    }
    put_number(hello + 2, length - 4);
    for (size_t at = 0, size; at < length; at += size, used += 5 + size) {
        size = MIN(record_size, length - at);
        stpcpy(wire + used, "\x16\x03\x01");
        put_number(wire + used + 3, size);
        memcpy(wire + used + 5, hello + at, size);
    }
    return (struct slice){wire, used};
}

static void check_hello(const char *name, size_t padding, size_t record_size, size_t split, const char *wanted)
{
    struct parser *parser = parser_open(&TLS_PROTOCOL);
    char wire[ROOM];

    parser->split = split;
    assert_int_equal(parser_feed(parser, FROM_CLIENT, make_hello(wire, name, padding, record_size)), PARSE_OK);
    assert_string_equal(parser->names, wanted);
    assert_int_equal(counters_limit(&parser->counters, "unreadable_messages"), padding > 16 * KIB);
    assert_int_equal(parser->call_count, 0);
    parser_free(parser);
}

static void the_server_name_is_found_across_segments_and_records(void **state)
{
    check_hello("Shop.Test", 0, 16384, 0, "server=shop.test ");
    check_hello("shop.test", 1800, 16384, 1400, "server=shop.test ");
    check_hello("shop.test", 1800, 3, 1, "server=shop.test ");
}

static void only_a_host_name_is_reported(void **state)
{
    check_hello("", 10, 16384, 0, "");
    check_hello("192.0.2.7", 0, 16384, 0, "");
    check_hello("a\x1b[2J.test", 0, 16384, 0, "");
    check_hello("late.test", 17000, 16384, 0, "");
}

static void nothing_else_is_read(void **state)
{
    struct parser *parsers[4];

    for (size_t index = 0; index < ARRAY_LENGTH(parsers); index++)
        parsers[index] = parser_open(&TLS_PROTOCOL);
    parsers[2]->context.joined_late = true;
    assert_int_equal(TLS_PROTOCOL.family, FAMILY_ENCRYPTED);
    assert_int_equal(parser_client(parsers[0], "\x17\x03\x03"), PARSE_OPAQUE);
    assert_int_equal(parser_server(parsers[1], "\x16\x03\x03"), PARSE_OPAQUE);
    assert_int_equal(parser_client(parsers[2], "\x16\x03\x03\x01\x01\x10"), PARSE_OPAQUE);
    assert_int_equal(parser_client(parsers[3], "\x16\x03\x01\x01\x01\x01"), PARSE_OK);
    assert_int_equal(parser_gap(parsers[3], FROM_CLIENT, 9), PARSE_OPAQUE);
    for (size_t index = 0; index < ARRAY_LENGTH(parsers); index++)
        parser_free(parsers[index]);
}

#define SERVER_HELLO "\x16\3\3\0\4\2\0\0\0"

/* Sends a hello, `reply` and `last`, a byte at a time, and closes. */
static void check_handshake(struct slice reply, struct slice last, const char *failure)
{
    struct parser *parser = parser_open(&TLS_PROTOCOL);
    char wire[ROOM];

    parser->split = 1;
    parser_feed(parser, FROM_CLIENT, make_hello(wire, "shop.test", 0, 16384));
    parser_feed(parser, FROM_SERVER, reply);
    parser_feed(parser, FROM_CLIENT, last);
    parser_close(parser, CLOSE_ENDED);
    assert_int_equal(parser->call_count, failure != NULL);
    if (failure) {
        assert_true(parser_call(parser, 0)->refused_login);
        assert_true(slice_equals(slice_skip(parser_call(parser, 0)->login_error, 15), slice_of(failure)));
    }
    parser_free(parser);
}

static void a_failed_handshake_is_a_refused_login(void **state)
{
    check_handshake(SLICE("\x15\3\3\0\2\2\x46"), SLICE(""), "the server sent \"protocol version\"");
    check_handshake(SLICE("\x15\3\3\0\2\2\xf0"), SLICE(""), "the server sent alert 240");
    check_handshake(SLICE("HTTP/1.1 400 "), SLICE(""), "the server sent something that is not TLS");
    check_handshake(SLICE(SERVER_HELLO), SLICE("\x15\3\3\0\2\2\x2d"), "the client sent \"certificate expired\"");
    check_handshake(SLICE(SERVER_HELLO), SLICE("\x14\3\3\0\1\1\x17\3\3\0\x13"),
                    "the client sent an encrypted alert, as for a bad certificate");
}

static void a_warning_or_an_alert_after_the_handshake_is_none(void **state)
{
    check_handshake(SLICE("\x15\3\3\0\2\1\x70" SERVER_HELLO), SLICE(""), NULL);
    check_handshake(SLICE(SERVER_HELLO), SLICE("\x17\3\3\0\1x\x17\3\3\0\x13"), NULL);
    check_handshake(SLICE(SERVER_HELLO), SLICE("\x15\3\3\0\3\2\2\2"), NULL);
}

static void a_hello_with_no_reply_waits_and_is_unanswered_once(void **state)
{
    struct parser *parser = parser_open(&TLS_PROTOCOL);
    char wire[ROOM];

    parser_feed(parser, FROM_CLIENT, make_hello(wire, "shop.test", 0, 16384));
    parser_wait(parser, WAITING_NS);
    assert_int_equal(parser->context.waiting, 1);
    parser_wait(parser, 60 * SECOND_NS);
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "HANDSHAKE unanswered");
    parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_names_its_sender),
        cmocka_unit_test(ciphertext_is_known_only_in_mid_stream),
        cmocka_unit_test(other_bytes_are_refused),
        cmocka_unit_test(the_server_name_is_found_across_segments_and_records),
        cmocka_unit_test(only_a_host_name_is_reported),
        cmocka_unit_test(nothing_else_is_read),
        cmocka_unit_test(a_failed_handshake_is_a_refused_login),
        cmocka_unit_test(a_warning_or_an_alert_after_the_handshake_is_none),
        cmocka_unit_test(a_hello_with_no_reply_waits_and_is_unanswered_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
