#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#include "proto/mongodb/mongodb.h"
#include "proto/mongodb/wire.h"
#include "support/broker_messages.h"
#include "support/parser.h"
#include "support/unit.h"

/* JSON with single quotes. */
static const char *json(const char *text)
{
    static char changed[40000];

    snprintf(changed, sizeof changed, "%s", text);
    for (char *at = changed; (at = strchr(at, '\''));)
        *at = '"';
    return changed;
}

static void call(struct parser *parser, const char *request, const char *reply)
{
    parser_feed(parser, FROM_CLIENT, mongodb_message(7, 0, 0, json(request)));
    if (reply)
        parser_feed(parser, FROM_SERVER, mongodb_message(8, 7, 0, json(reply)));
}

static void assert_redacted(struct parser *parser, size_t index, enum direction from, const char *wanted)
{
    struct buffer output = {0};

    assert_slice(mongodb_redact(parser_call(parser, index), from, NULL, &output, parser->context.pool), json(wanted));
    buffer_release(&output, parser->context.pool);
}

static void a_write_fails_inside_an_ok_reply_and_values_are_redacted(void **state)
{
    struct parser *parser = parser_open(&MONGODB_PROTOCOL);

    parser->split = 5;
    call(parser, "{'insert': 'orders', 'documents': [{'code': 7, 'insert': 'x'}], '$db': 'shop'}",
         "{'n': 0, 'writeErrors': [{'code': 11000, 'errmsg': 'dup key: { a: 7 }', 'keyValue': {'code': 7}}], 'ok': 1}");
    call(parser, "{'getMore': 1, 'collection': 'orders'}", "{'ok': 0, 'code': 43}");
    call(parser, "{'update': 'orders'}", "{'writeConcernError': {'code': 64}, 'ok': 1}");
    assert_string_equal(parser_summary(parser), "insert orders 11000, getMore orders 43, update orders 64");
    assert_redacted(parser, 0, FROM_CLIENT,
                    "{ 'insert' : 'orders', 'documents' : [ { 'code' : '?', 'insert' : '?' } ], '$db' : 'shop' }");
    assert_redacted(parser, 0, FROM_SERVER,
                    "{ 'n' : 0, 'writeErrors' : [ { 'code' : 11000, 'errmsg' : 'dup key: ?', "
                    "'keyValue' : { 'code' : '?' } } ], 'ok' : 1 }");
    parser_free(parser);
}

static void a_long_message_is_read_by_its_start(void **state)
{
    struct parser *parser = parser_open(&MONGODB_PROTOCOL);
    static char request[30100];
    static char reply[30100];

    snprintf(request, sizeof request, "{'find': 'orders', 'filter': '%30000s'}", "");
    for (int index = 0; index < 3; index++) {
        snprintf(reply, sizeof reply, "{'n': 1, '%s': ['%30000s'], 'ok': 1}",
                 (const char *[]){"cursor", "writeErrors", "other"}[index], "");
        call(parser, request, reply);
    }
    assert_string_equal(parser_summary(parser), "find orders OK, find orders ERROR, find orders unknown");
    assert_true(parser_call(parser, 0)->request->truncated);
    parser_free(parser);
}

static void a_heartbeat_is_not_slow_and_a_login_is_no_call(void **state)
{
    struct parser *parser = parser_open(&MONGODB_PROTOCOL);

    call(parser, "{'hello': 1, 'maxAwaitTimeMS': 10000}", NULL);
    parser_wait(parser, 10001 * MILLISECOND_NS);
    assert_int_equal(parser->context.waiting, 0);
    parser_feed(parser, FROM_SERVER, mongodb_message(8, 7, 2, json("{'ok': 1}")));
    parser_feed(parser, FROM_SERVER, mongodb_message(9, 8, 2, json("{'ok': 1}")));
    assert_int_equal(parser_call(parser, 0)->end_ns - parser_call(parser, 0)->start_ns, MILLISECOND_NS);
    call(parser, "{'saslStart': 1}", "{'ok': 1}");
    call(parser, "{'saslContinue': 1}", "{'ok': 0, 'code': 18, 'errmsg': 'Authentication failed.'}");
    parser_feed(parser, FROM_CLIENT, mongodb_message(7, 0, 2, json("{'insert': 'logs'}")));
    assert_true(parser_call(parser, 1)->refused_login && parser_call(parser, 2)->one_way && parser->call_count == 3);
    parser_free(parser);
}

static void legacy_queries(void **state)
{
    struct parser *parser = parser_open(&MONGODB_PROTOCOL);
    char flags[20] = "";

    for (int index = 0; index < 3; index++) {
        struct slice before =
            index ? SLICE("\0\0\0\0shop.orders\0\0\0\0\0\0\0\0\0") : SLICE("\0\0\0\0shop.$cmd\0\0\0\0\0\0\0\0\0");
        parser_feed(parser, FROM_CLIENT,
                    mongodb_legacy(OP_QUERY, 7, 0, before, json("{'$query': {'count': 'items'}}")));
        flags[0] = index == 2 ? 2 : 0;
        parser_feed(parser, FROM_SERVER,
                    mongodb_legacy(OP_REPLY, 8, 7, (struct slice){flags, sizeof flags}, json("{'ok': 0, 'code': 13}")));
    }
    assert_string_equal(parser_summary(parser), "count items 13, find orders OK, find orders 13");
    parser_free(parser);
}

static void each_compression_gives_the_start_of_a_message(void **state)
{
    const struct slice text = SLICE("abcabcabcabc and more");
    char packed[128];
    char room[10];
    uLongf length = sizeof packed;

    assert_slice(wire_unpack(1,
                             SLICE("\x15\x08"
                                   "abc\x15\x03"),
                             room, sizeof room),
                 "abcabcabca");
    assert_slice(wire_unpack(1,
                             SLICE("\x15\x08"
                                   "abc\x0e\x09\0"),
                             room, sizeof room),
                 "abc");
    assert_int_equal(compress((Bytef *)packed, &length, (const Bytef *)text.data, text.length), Z_OK);
    assert_slice(wire_unpack(2, (struct slice){packed, length - 4}, room, sizeof room), "abcabcabca");
    length = ZSTD_compress(packed, sizeof packed, text.data, text.length, 1);
    assert_slice(wire_unpack(3, (struct slice){packed, length}, room, sizeof room), "abcabcabca");
    assert_slice(wire_unpack(4, text, room, sizeof room), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_fails_inside_an_ok_reply_and_values_are_redacted),
        cmocka_unit_test(a_long_message_is_read_by_its_start),
        cmocka_unit_test(a_heartbeat_is_not_slow_and_a_login_is_no_call),
        cmocka_unit_test(legacy_queries),
        cmocka_unit_test(each_compression_gives_the_start_of_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
