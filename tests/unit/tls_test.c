#include "proto/tls/tls.h"

#include "support/parser.h"
#include "support/unit.h"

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

static void nothing_is_read(void **state)
{
    struct parser *parser = parser_open(&TLS_PROTOCOL);

    assert_true(TLS_PROTOCOL.encrypted);
    assert_int_equal(parser_client(parser, "\x16\x03\x01"), PARSE_OPAQUE);
    assert_int_equal(parser->call_count, 0);
    parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_names_its_sender),
        cmocka_unit_test(ciphertext_is_known_only_in_mid_stream),
        cmocka_unit_test(other_bytes_are_refused),
        cmocka_unit_test(nothing_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
