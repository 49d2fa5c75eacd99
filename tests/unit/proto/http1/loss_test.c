/* Gaps, late starts, bad bytes and caps. */
#include "base/macros.h"
#include "base/pool.h"
#include "support/parser_http1.h"

static void exchange(struct parser *parser, const char *request, const char *response)
{
    parser_client(parser, request);
    parser_server(parser, response);
}

static void repeat(struct parser *parser, enum direction from, const char *text, size_t count)
{
    while (count--)
        parser_feed(parser, from, slice_of(text));
}

static void gaps_in_bodies_cost_nothing(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, POST("/a", 9000000000002) "x");
    assert_int_equal(parser_gap(parser, FROM_CLIENT, 9000000000000), PARSE_OK);
    exchange(parser, "y" GET("/b"), REPLY_HEAD(200, 5000000002) "ab");
    parser_wait(parser, SECOND_NS);
    assert_int_equal(parser_gap(parser, FROM_SERVER, 5000000000), PARSE_OK);
    assert_calls(parser, "POST /a 200");
    assert_int_equal(parser_call(parser, 0)->end_ns, 2 * SECOND_NS);
    assert_slice(parser_call(parser, 0)->request->body, "x");
    assert_true(parser_call(parser, 0)->request->truncated);

    parser_server(parser, CHUNKED_HEAD "100000000\r\n");
    assert_int_equal(parser_gap(parser, FROM_SERVER, 0x100000000), PARSE_OK);
    parser_server(parser, "\r\n0\r\n\r\n");
    assert_calls(parser, "POST /a 200, GET /b 200");
}

static void a_response_with_lost_framing_lasts_to_its_last_byte(void **state)
{
    struct parser *parser = *state;

    exchange(parser, GET("/a"), CHUNKED_HEAD "2\r\na");
    assert_int_equal(parser_gap(parser, FROM_SERVER, 50), PARSE_LOST);
    parser_wait(parser, SECOND_NS);
    parser_server(parser, "text\r\n0\r\n\r\n");
    parser_wait(parser, SECOND_NS);
    exchange(parser, GET("/b"), REPLY(201));
    parser_wait(parser, SECOND_NS);
    assert_calls(parser, "GET /a 200, GET /b 201");
    assert_int_equal(parser_call(parser, 0)->end_ns, 2 * SECOND_NS);
}

static void a_lost_response_is_neither_a_call_nor_unanswered(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, GET("/a"));
    assert_int_equal(parser_gap(parser, FROM_SERVER, 40), PARSE_LOST);
    exchange(parser, GET("/b"), REPLY(201));
    parser_close(parser, CLOSE_RUN_OVER);
    assert_calls(parser, "GET /b 201");
    assert_int_equal(counters_limit(&parser->counters, "http_unpaired_requests"), 1);
}

static void text_in_a_body_whose_head_was_lost_is_no_request(void **state)
{
    struct parser *parser = *state;

    exchange(parser, GET("/a"), REPLY(200));
    assert_int_equal(parser_gap(parser, FROM_CLIENT, 40), PARSE_LOST);
    exchange(parser, GET("/decoy"), REPLY(500));
    exchange(parser, GET("/b"), REPLY(201));
    parser_close(parser, CLOSE_ENDED);
    assert_calls(parser, "GET /a 200, GET /b 201");
}

static void a_join_passes_over_the_tail_of_an_earlier_response(void **state)
{
    struct parser *parser = *state;

    parser->context.joined_late = true;
    exchange(parser, GET("/a"), "the tail" REPLY(200));
    parser_wait(parser, SECOND_NS);
    assert_calls(parser, "GET /a 200");
    exchange(parser, GET("/b"), REPLY(201));
    assert_calls(parser, "GET /a 200, GET /b 201");
}

static void a_surplus_response_refutes_the_pairs_before_it(void **state)
{
    struct parser *parser = *state;

    parser->context.joined_late = true;
    exchange(parser, GET("/a"), REPLY(500));
    exchange(parser, GET("/b"), REPLY(501) REPLY(502));
    exchange(parser, GET("/c"), REPLY(200));
    parser_close(parser, CLOSE_RUN_OVER);
    assert_calls(parser, "GET /c 200");
    assert_int_equal(counters_limit(&parser->counters, "http_unpaired_requests"), 2);
}

static void a_response_sent_before_the_request_arrived_is_not_its_own(void **state)
{
    struct parser *parser = *state;

    parser->context.joined_late = true;
    parser->context.caught_up = false;
    exchange(parser, GET("/a"), REPLY(500));
    parser->context.caught_up = true;
    parser_server(parser, REPLY(200));
    parser_close(parser, CLOSE_ENDED);
    assert_calls(parser, "GET /a 200");
}

static void a_response_is_not_given_to_a_request_that_began_after_it(void **state)
{
    struct parser *parser = *state;

    parser->context.joined_late = true;
    exchange(parser, GET("/a"), "HTTP/1.1 500 Error\r\n");
    parser_client(parser, "\x01junk\r\n");
    exchange(parser, GET("/b"), "Content-Length: 0\r\n\r\n");
    parser_server(parser, REPLY(200));
    parser_close(parser, CLOSE_ENDED);
    assert_calls(parser, "GET /b 200");
}

static void a_busy_pipeline_is_counted_again_after_a_gap(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, GET("/a") GET("/b"));
    parser_gap(parser, FROM_SERVER, 10);
    parser_gap(parser, FROM_CLIENT, 10);
    parser_server(parser, REPLY(500));
    for (int batch = 0; batch < 200; batch++)
        exchange(parser, GET("/a") GET("/b"), REPLY(200) REPLY(201));
    assert_int_equal(parser->call_count, 400);
    for (size_t index = 0; index < parser->call_count; index++)
        assert_int_equal(parser_call(parser, index)->http_status, 200 + index % 2);
}

static void a_window_that_stays_full_is_never_paired_by_guess(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, GET("/a") GET("/a") GET("/a"));
    parser_gap(parser, FROM_SERVER, 10);
    for (int call = 0; call < 3000; call++) {
        parser_client(parser, GET("/a"));
        parser_wait(parser, 10 * MILLISECOND_NS);
        parser_server(parser, REPLY(200));
    }
    parser_close(parser, CLOSE_RUN_OVER);
    assert_calls(parser, "");
    assert_int_equal(counters_limit(&parser->counters, "http_unpaired_requests"), 3003);
}

static void parsing_resumes_after_bad_bytes(void **state)
{
    struct parser *parser = *state;

    exchange(parser, GET("/a"), REPLY(200) "junk");
    exchange(parser, GET("/b"), REPLY(201) "junk");
    exchange(parser, "\x01junk\r\n", REPLY(400));
    exchange(parser, GET("/c"), REPLY(202));
    parser_wait(parser, SECOND_NS);
    exchange(parser, POST("/d", x), REPLY(400));
    parser_close(parser, CLOSE_ENDED);
    assert_calls(parser, "GET /a 200, GET /b 201, GET /c 202, POST /d 400");
    assert_int_equal(counters_limit(&parser->counters, "http_bad_messages"), 4);
}

static void oversized_heads_are_bounded_and_still_count(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, "POST /a HTTP/1.1\r\nX: ");
    repeat(parser, FROM_CLIENT, "0123456789012345678901234567890123456789", 20000);
    repeat(parser, FROM_CLIENT, "\r\nAnother: header", 20000);
    assert_in_range(pool_used(parser->context.pool), 64 * KIB, 160 * KIB);
    exchange(parser, "\r\nContent-Length: 2\r\n\r\nhi", REPLY(431));
    assert_slice(parser_call(parser, 0)->request->body, "hi");

    parser_client(parser, "GET /b?");
    repeat(parser, FROM_CLIENT, "0123456789012345678901234567890123456789", 2000);
    exchange(parser, " HTTP/1.1\r\n\r\n", REPLY(414));
    assert_slice(parser_call(parser, 1)->endpoint, "GET /b");
    assert_int_equal(counters_limit(&parser->counters, "http_head_bytes"), 2);
    assert_int_equal(pool_used(parser->context.pool), 0);
}

static void requests_past_the_cap_keep_their_place(void **state)
{
    struct parser *parser = *state;

    repeat(parser, FROM_CLIENT, GET("/a"), 1030);
    repeat(parser, FROM_SERVER, REPLY(200), 1024);
    parser_client(parser, GET("/b"));
    repeat(parser, FROM_SERVER, REPLY(500), 6);
    parser_server(parser, REPLY(201));
    assert_int_equal(counters_limit(&parser->counters, "http_pending_requests"), 6);
    assert_int_equal(parser->call_count, 1025);
    assert_int_equal(parser_call(parser, 1024)->http_status, 201);
}

static void a_full_pool_loses_calls_but_not_the_place(void **state)
{
    struct parser *parser = parser_open_with_memory(&HTTP1_PROTOCOL, 200);

    parser->context.messages.keep = false;
    exchange(parser, GET("/a") GET("/b"), REPLY(200));
    exchange(parser, GET("/c"), REPLY(201) REPLY(202));
    assert_calls(parser, "GET /a 200, GET /c 202");
    assert_int_equal(counters_limit(&parser->counters, "parser_memory"), 1);
    parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HTTP1_TEST(gaps_in_bodies_cost_nothing),
        HTTP1_TEST(a_response_with_lost_framing_lasts_to_its_last_byte),
        HTTP1_TEST(a_lost_response_is_neither_a_call_nor_unanswered),
        HTTP1_TEST(text_in_a_body_whose_head_was_lost_is_no_request),
        HTTP1_TEST(a_join_passes_over_the_tail_of_an_earlier_response),
        HTTP1_TEST(a_surplus_response_refutes_the_pairs_before_it),
        HTTP1_TEST(a_response_sent_before_the_request_arrived_is_not_its_own),
        HTTP1_TEST(a_response_is_not_given_to_a_request_that_began_after_it),
        HTTP1_TEST(a_busy_pipeline_is_counted_again_after_a_gap),
        HTTP1_TEST(a_window_that_stays_full_is_never_paired_by_guess),
        HTTP1_TEST(parsing_resumes_after_bad_bytes),
        HTTP1_TEST(oversized_heads_are_bounded_and_still_count),
        HTTP1_TEST(requests_past_the_cap_keep_their_place),
        cmocka_unit_test(a_full_pool_loses_calls_but_not_the_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
