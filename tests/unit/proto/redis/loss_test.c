/* Losses, late starts and caps. */
#include "base/macros.h"
#include "proto/redis/connection.h"
#include "proto/redis/redis.h"
#include "support/redis_talk.h"
#include "support/unit.h"

static void a_huge_value_needs_neither_memory_nor_its_bytes(void **state)
{
    struct parser *parser = parser_open_with_memory(&REDIS_PROTOCOL, 4 * KIB);

    parser_client(parser, "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$500000000\r\nvv");
    assert_int_equal(parser_gap(parser, FROM_CLIENT, 500000000), PARSE_OK);
    redis_exchange(parser, "GET a", "+OK\r\n$500000000\r\nv");
    assert_int_equal(parser_gap(parser, FROM_SERVER, 499999998), PARSE_OK);
    parser_server(parser, "v\r\n");
    assert_string_equal(parser_summary(parser), "SET OK, GET OK");
    assert_slice(parser_call(parser, 0)->request->body, "SET a vv");
    assert_true(parser_call(parser, 0)->request->truncated && parser_call(parser, 1)->response->truncated);
    assert_int_equal(parser->counters.limit_count, 0);
    parser_free(parser);
}

static void a_reply_too_many_refutes_the_pairs(void **state)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);

    parser->context.joined_late = true;
    redis_exchange(parser, "GET a", "-EARLIER\r\n$1\r\nv\r\n");
    redis_exchange(parser, "INCR a", ":1\r\n");
    assert_int_equal(parser->call_count, 0);
    parser_wait(parser, SECOND_NS);
    redis_exchange(parser, "DEL a", ":1\r\n");
    assert_string_equal(parser_summary(parser), "INCR OK, DEL OK");
    assert_slice(parser_call(parser, 0)->request->body, "INCR a");
    assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), 1);
    parser_free(parser);
}

static void a_busy_pipeline_that_was_joined_late_is_believed(void **state)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);

    parser->context.joined_late = true;
    for (size_t round = 0; round < 200; round++) {
        redis_send(parser, FROM_CLIENT, "GET a");
        redis_exchange(parser, "GET b", "_\r\n_\r\n");
    }
    assert_int_equal(parser->call_count, 400);
    parser_free(parser);
}

static void a_subscriber_that_was_joined_late_keeps_its_pairs(void **state)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);

    parser->context.joined_late = true;
    redis_exchange(parser, "PING", "*3\r\n$7\r\nmessage\r\n$1\r\na\r\n$1\r\nb\r\n*2\r\n$4\r\npong\r\n$0\r\n\r\n");
    redis_send(parser, FROM_SERVER, "pmessage a* a b");
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "PING OK");
    assert_slice(parser_call(parser, 0)->response->body, "[pong, ]");
    parser_free(parser);
}

static void a_lost_reply_is_neither_a_call_nor_unanswered(void **state)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);

    redis_send(parser, FROM_CLIENT, "GET a");
    assert_int_equal(parser_gap(parser, FROM_SERVER, 7), PARSE_LOST);
    redis_exchange(parser, "DEL a", "not RESP\r\n");
    redis_exchange(parser, "KEYS *", "*9\r\n$1\r\na");
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "KEYS OK");
    assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), 2);
    parser_free(parser);
}

static void a_command_whose_reply_was_lost_before_it_shifts_no_pair(void **state)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);

    parser_gap(parser, FROM_SERVER, 5);
    redis_send(parser, FROM_CLIENT, "SET a b");
    redis_exchange(parser, "INCR a", "-ERR\r\n");
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "INCR ERR");
    parser_free(parser);
}

static void a_doubted_pipeline_that_never_empties_starts_afresh(void **state)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);

    parser->context.joined_late = true;
    redis_send(parser, FROM_CLIENT, "SET a b");
    for (size_t round = 0; round < 1100; round++)
        redis_exchange(parser, "GET a", "_\r\n");
    parser_wait(parser, SECOND_NS);
    redis_exchange(parser, "INCR a", "-ERR\r\n");
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "INCR ERR");
    assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), 1101);
    parser_free(parser);
}

struct tally {
    size_t calls;
    size_t wrong;
};

static void count_call(struct parse_context *context, const struct call *call)
{
    struct tally *tally = context->owner;

    tally->calls++;
    tally->wrong += !call->answered || call->error != slice_equals(call->endpoint, SLICE("INCR"));
}

static void check_depth(size_t pairs, const char *commands, const char *replies, size_t calls)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);
    struct tally tally = {0};

    parser->context.emit = count_call;
    parser->context.owner = &tally;
    for (size_t index = 0; index < pairs; index++)
        parser_client(parser, commands);
    for (size_t index = 0; index < pairs; index++) {
        parser_server(parser, replies);
        if (index == pairs / 2)
            parser_client(parser, "INCR a\r\n");
    }
    parser_server(parser, "-ERR\r\n");
    parser_close(parser, CLOSE_ENDED);
    assert_int_equal(tally.wrong, 0);
    assert_int_equal(tally.calls, calls + 1);
    assert_int_equal(counters_limit(&parser->counters, "pending_calls"), 2 * pairs - calls);
    parser_free(parser);
}

static void deep_pipelines_are_counted_exactly_up_to_the_cap(void **state)
{
    check_depth(20000, "GET a\r\nINCR a\r\n", "_\r\n-ERR\r\n", 40000);
    check_depth(REDIS_MAX_WAITING, "GET a\r\nGET b\r\n", "_\r\n_\r\n", 2 * REDIS_MAX_WAITING);
    check_depth(REDIS_MAX_WAITING / 2 + 50, "GET a\r\nINCR a\r\n", "_\r\n-ERR\r\n", REDIS_MAX_WAITING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_huge_value_needs_neither_memory_nor_its_bytes),
        cmocka_unit_test(a_reply_too_many_refutes_the_pairs),
        cmocka_unit_test(a_busy_pipeline_that_was_joined_late_is_believed),
        cmocka_unit_test(a_subscriber_that_was_joined_late_keeps_its_pairs),
        cmocka_unit_test(a_lost_reply_is_neither_a_call_nor_unanswered),
        cmocka_unit_test(a_command_whose_reply_was_lost_before_it_shifts_no_pair),
        cmocka_unit_test(a_doubted_pipeline_that_never_empties_starts_afresh),
        cmocka_unit_test(deep_pipelines_are_counted_exactly_up_to_the_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
