#include <stdio.h>

#include "proto/kafka/kafka.h"
#include "support/broker_messages.h"
#include "support/parser.h"
#include "support/unit.h"

#define FETCH_11 "4:-1 4:500 4:1 4:9 1:0 8:0 "

static void call(struct parser *parser, int key, int version, const char *request, const char *response)
{
    parser_feed(parser, FROM_CLIENT, kafka_request(key, version, 7, request));
    if (response)
        parser_feed(parser, FROM_SERVER, kafka_response(7, response));
}

static void a_code_behind_many_records_is_found_however_it_is_split(void **state)
{
    for (size_t split = 0; split < 9; split++) {
        struct parser *parser = parser_open(&KAFKA_PROTOCOL);

        parser->split = split;
        call(parser, 1, 11, FETCH_11 "4:1 2=orders",
             "4:0 2:0 4:0 4:1 2=orders 4:2  4:0 2:0 24:0 4:-1 4:-1 4:70000 z:70000  4:5 2:6 24:0 4:0 4:-1 4:-1");
        assert_string_equal(parser_summary(parser), "Fetch orders NOT_LEADER_OR_FOLLOWER");
        assert_true(parser_call(parser, 0)->error);
        assert_slice(parser_call(parser, 0)->response->body, "orders/5: NOT_LEADER_OR_FOLLOWER\n");
        parser_free(parser);
    }
}

static void flexible_versions_have_tags_and_topic_ids(void **state)
{
    struct parser *parser = parser_open(&KAFKA_PROTOCOL);

    call(parser, 0, 9, "1:1 1:3 1:2 z:2  1:0 2:-1 4:0 1:2 c=orders",
         "1:0 1:2 c=orders 1:3  4:0 2:0 24:0 1:1 1:0 1:1 1:0 1:3 z:3  4:1 2:87 24:0 1:2 4:0 c=x 1:0 c=bad 1:0  1:0 4:0 "
         "1:0");
    call(parser, 3, 12, "1:0 1:0", "1:0 4:0 1:1 1:0 4:0 1:2 2:0 c=stock 16:7 1:0 1:1 4:0 1:0 1:0");
    call(parser, 1, 16, "1:0 4:500 8:0 1:0 8:0 1:2 16:7", "1:0 4:0 2:0 4:0 1:1 1:0");
    call(parser, 1, 16, "1:0 4:500 8:0 1:0 8:1 1:1", "1:0 4:0 2:70 4:0 1:1 1:0");
    assert_string_equal(parser_summary(parser), "Produce orders INVALID_RECORD, Metadata OK, Fetch stock OK, "
                                                "Fetch stock FETCH_SESSION_ID_NOT_FOUND");
    assert_slice(parser_call(parser, 0)->response->body, "orders/1: INVALID_RECORD bad\n");
    parser_free(parser);
}

static void a_fetch_that_waits_is_not_slow_nor_unanswered(void **state)
{
    struct parser *parser = parser_open(&KAFKA_PROTOCOL);

    call(parser, 1, 11, FETCH_11 "4:1 2=orders", NULL);
    parser_wait(parser, 503 * MILLISECOND_NS);
    parser_feed(parser, FROM_SERVER, kafka_response(7, "4:0 2:0 4:0 4:0"));
    assert_int_equal(parser_call(parser, 0)->end_ns - parser_call(parser, 0)->start_ns, 3 * MILLISECOND_NS);
    call(parser, 1, 11, FETCH_11 "4:0", NULL);
    call(parser, 12, 0, "2=group", NULL);
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "Fetch orders OK, Heartbeat unanswered");
    parser_free(parser);
}

static void what_is_no_failed_call(void **state)
{
    struct parser *parser = parser_open(&KAFKA_PROTOCOL);

    call(parser, 0, 7, "2:-1 2:0 4:0 4:1 2=logs", NULL);
    call(parser, 18, 3, "1:0", "2:35 4:0");
    call(parser, 32, 1, "4:0", "4:0");
    call(parser, 36, 1, "4=hunter2", "2:0 2:-1 4:0");
    call(parser, 36, 1, "4=hunter2", "2:58 2=denied 4:0");
    assert_true(parser_call(parser, 0)->one_way);
    assert_false(parser_call(parser, 1)->error);
    assert_slice(parser_call(parser, 2)->status, "unknown");
    assert_true(parser_call(parser, 3)->refused_login && parser->call_count == 4);
    assert_slice(parser_call(parser, 3)->login_error, "denied");
    parser_free(parser);
}

static void the_topic_ids_have_a_cap(void **state)
{
    struct parser *parser = parser_open(&KAFKA_PROTOCOL);
    char response[96];

    for (int id = 0; id < 400; id++) {
        snprintf(response, sizeof response, "1:0 4:0 1:1 1:0 4:0 1:2 2:0 c=fifteen_letters 16:%d 1:0 1:1 4:0 1:0", id);
        call(parser, 3, 12, "1:0 1:0", response);
    }
    assert_int_equal(counters_limit(&parser->counters, "broker_names"), 400 - 256);
    parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_code_behind_many_records_is_found_however_it_is_split),
        cmocka_unit_test(flexible_versions_have_tags_and_topic_ids),
        cmocka_unit_test(a_fetch_that_waits_is_not_slow_nor_unanswered),
        cmocka_unit_test(what_is_no_failed_call),
        cmocka_unit_test(the_topic_ids_have_a_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
