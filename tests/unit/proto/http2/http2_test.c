/* HTTP/2 and gRPC on a connection of which every byte is seen. */
#include <stdio.h>

#include "base/pool.h"
#include "proto/http1/http1.h"
#include "proto/http2/streams.h"
#include "support/http2_talk.h"

static void streams_are_paired_by_id_and_timed_to_their_last_byte(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, GET("/orders/17?full=1"));
    sender_headers(&talk->client, 3, END_STREAM, GET("/b"));
    sender_headers(&talk->server, 1, 0, ":status=200");
    sender_data(&talk->server, 1, 0, SLICE("one "));
    sender_headers(&talk->server, 3, END_STREAM, ":status=503");
    expect_calls(talk, "GET /b 503");
    parser_wait(talk->parser, SECOND_NS);
    sender_data(&talk->server, 1, END_STREAM, SLICE("two"));
    expect_calls(talk, "GET /b 503, GET /orders/17?full=1 200");

    const struct call *call = parser_call(talk->parser, 1);
    assert_true(parser_call(talk->parser, 0)->error && !call->error);
    assert_string_equal(call->protocol, "http2");
    assert_slice(call->endpoint, "GET /orders/{id}");
    assert_slice(call->grpc_status, "");
    assert_slice(call->request->headers, "host: shop.test\n");
    assert_slice(call->response->body, "one two");
    assert_false(call->request->truncated || call->response->truncated);
    assert_int_equal(call->end_ns - call->start_ns, SECOND_NS);
    assert_int_equal(talk->parser->counters.limit_count, 0);
}

static void padding_priority_and_continuations_are_no_content(void **state)
{
    struct http2_talk *talk = *state;

    talk->client.padding = talk->server.padding = 7;
    talk->client.priority = true;
    talk->client.fragment = talk->server.fragment = 3;
    for (uint32_t split = 0; split < 12; split++) {
        talk->parser->split = split;
        sender_headers(&talk->client, 2 * split + 1, 0, ":method=PUT|:scheme=http|:path=/a|x-colour=red");
        sender_frame(&talk->client, 0xfa, 0xff, 0, SLICE("an extension"));
        sender_data(&talk->client, 2 * split + 1, 0, SLICE("body"));
        sender_headers(&talk->client, 2 * split + 1, END_STREAM, "x-sum=9");
        sender_headers(&talk->server, 2 * split + 1, 0, ":status=201|server=test");
        sender_data(&talk->server, 2 * split + 1, END_STREAM, SLICE(""));
        deliver(talk);

        const struct call *call = parser_call(talk->parser, split);
        assert_int_equal(call->http_status, 201);
        assert_slice(call->request->headers, "x-colour: red\nx-sum: 9\n");
        assert_slice(call->request->body, "body");
        assert_int_equal(call->response->body_size, 0);
    }
    assert_int_equal(talk->parser->counters.limit_count, 0);
}

static void interim_and_pushed_responses_are_no_calls(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, GET("/a"));
    sender_headers(&talk->client, 3, END_STREAM, GET("/hinted"));
    sender_headers(&talk->server, 1, 0, ":status=103|link=</style>");
    sender_headers(&talk->server, 3, 0, ":status=103");
    sender_promise(&talk->server, 1, 2, GET("/style") "|x-from=promise");
    sender_headers(&talk->server, 2, END_STREAM, ":status=200");
    sender_headers(&talk->server, 1, END_STREAM, ":status=404|x-from=promise");
    deliver(talk);
    parser_close(talk->parser, CLOSE_ENDED);
    expect_calls(talk, "GET /a 404, GET /hinted unanswered");
    assert_slice(parser_call(talk->parser, 0)->response->headers, "x-from: promise\n");
}

static void an_early_answer_is_one_call(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, 0, ":method=PUT|:scheme=http|:path=/big");
    sender_headers(&talk->server, 1, END_STREAM, ":status=413");
    sender_reset(&talk->server, 1, NGHTTP2_NO_ERROR);
    deliver(talk);
    sender_data(&talk->client, 1, 0, SLICE("more"));
    sender_headers(&talk->client, 1, END_STREAM, "x-sum=9");
    deliver(talk);
    parser_close(talk->parser, CLOSE_ENDED);
    expect_calls(talk, "PUT /big 413");
    assert_true(parser_call(talk->parser, 0)->request->truncated);
}

static void expect_grpc(struct http2_talk *talk, size_t index, const char *status, bool error)
{
    deliver(talk);
    assert_string_equal(parser_call(talk->parser, index)->protocol, "grpc");
    assert_slice(parser_call(talk->parser, index)->grpc_status, status);
    assert_int_equal(parser_call(talk->parser, index)->error, error);
}

static void grpc_status_comes_from_trailers(void **state)
{
    struct http2_talk *talk = *state;

    for (uint32_t id = 1; id <= 7; id += 2) {
        sender_headers(&talk->client, id, 0, RPC("/a1b2c3d4e5f6a7b8.v1/0123456789"));
        sender_data(&talk->client, id, END_STREAM, RPC_MESSAGE);
    }
    sender_headers(&talk->server, 1, 0, RPC_ANSWER);
    sender_data(&talk->server, 1, 0, RPC_MESSAGE);
    sender_headers(&talk->server, 1, END_STREAM, "grpc-status=14|grpc-message=try later");
    sender_headers(&talk->server, 3, END_STREAM, RPC_ANSWER "|grpc-status=5");
    sender_headers(&talk->server, 5, 0, RPC_ANSWER);
    sender_headers(&talk->server, 5, END_STREAM, "grpc-status=0");
    sender_headers(&talk->server, 7, END_STREAM, ":status=502|content-type=text/html");
    expect_grpc(talk, 0, "14", true);
    expect_grpc(talk, 1, "5", true);
    expect_grpc(talk, 2, "0", false);
    expect_grpc(talk, 3, "unknown", true);

    const struct call *call = parser_call(talk->parser, 0);
    assert_slice(call->status, "200");
    assert_slice(call->endpoint, "POST /a1b2c3d4e5f6a7b8.v1/0123456789");
    assert_slice(call->response->headers, "content-type: application/grpc\ngrpc-status: 14\ngrpc-message: try later\n");
    assert_true(slice_equals(call->response->body, RPC_MESSAGE));
    assert_int_equal(talk->parser->counters.limit_count, 0);
}

static void grpc_web_and_tunnels_are_plain_http2(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM,
                   ":method=POST|:scheme=http|:path=/a/B|content-type=application/grpc-web");
    sender_headers(&talk->client, 3, 0, ":method=CONNECT|:authority=db.test:5432");
    sender_data(&talk->client, 3, END_STREAM, SLICE("a login"));
    sender_headers(&talk->server, 1, END_STREAM, ":status=200");
    sender_headers(&talk->server, 3, END_STREAM, ":status=200");
    expect_calls(talk, "POST /a/B 200, CONNECT db.test:5432 200");
    assert_string_equal(parser_call(talk->parser, 0)->protocol, "http2");
    assert_slice(parser_call(talk->parser, 1)->request->body, "");
}

static void a_reset_ends_its_stream(void **state)
{
    struct http2_talk *talk = *state;

    for (uint32_t id = 1; id <= 7; id += 2)
        sender_headers(&talk->client, id, 0, RPC("/a/B"));
    sender_reset(&talk->server, 1, NGHTTP2_REFUSED_STREAM);
    sender_headers(&talk->server, 3, 0, RPC_ANSWER);
    sender_reset(&talk->server, 3, NGHTTP2_INTERNAL_ERROR);
    sender_headers(&talk->server, 5, 0, RPC_ANSWER);
    deliver(talk);
    sender_reset(&talk->client, 5, NGHTTP2_CANCEL);
    sender_reset(&talk->client, 7, NGHTTP2_CANCEL);
    sender_headers(&talk->server, 7, END_STREAM, RPC_ANSWER "|grpc-status=0");
    expect_calls(talk, "POST /a/B unanswered, POST /a/B 200 aborted, POST /a/B 200, POST /a/B 200 abandoned");
    expect_grpc(talk, 0, "", false);
    expect_grpc(talk, 1, "13", true);
    expect_grpc(talk, 2, "unknown", false);
    assert_true(parser_call(talk->parser, 1)->response->truncated);
}

static void a_cancelled_stream_with_no_response_is_unanswered(void **state)
{
    struct http2_talk *talk = *state;

    for (uint32_t id = 1; id <= 3; id += 2) {
        sender_headers(&talk->client, id, END_STREAM, GET("/slow"));
        sender_reset(&talk->client, id, NGHTTP2_CANCEL);
        deliver(talk);
        parser_wait(talk->parser, WAITING_NS - 1);
        assert_int_equal(talk->parser->context.waiting, 0);
    }
    expect_calls(talk, "GET /slow unanswered");
    parser_close(talk->parser, CLOSE_RUN_OVER);
    expect_calls(talk, "GET /slow unanswered, GET /slow unanswered");
}

static void cancelled_streams_leave_room_for_others(void **state)
{
    struct http2_talk *talk = *state;

    for (uint32_t id = 1; id <= 2 * HTTP2_MAX_STREAMS + 1; id += 2) {
        sender_headers(&talk->client, id, END_STREAM, GET("/"));
        sender_reset(&talk->client, id, NGHTTP2_CANCEL);
        deliver(talk);
    }
    parser_close(talk->parser, CLOSE_RUN_OVER);
    assert_int_equal(talk->parser->call_count, HTTP2_MAX_STREAMS + 1);
    assert_int_equal(talk->parser->counters.limit_count, 0);
}

static void a_server_that_breaks_off_aborts_its_responses(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, GET("/reset"));
    sender_headers(&talk->client, 3, END_STREAM, GET("/closed"));
    sender_headers(&talk->client, 5, 0, ":method=CONNECT|:authority=db.test:5432");
    for (uint32_t id = 1; id <= 5; id += 2)
        sender_headers(&talk->server, id, 0, ":status=200");
    sender_reset(&talk->server, 1, NGHTTP2_NO_ERROR);
    sender_frame(&talk->server, NGHTTP2_GOAWAY, 0, 0, SLICE("\0\0\0\5\0\0\0\2"));
    deliver(talk);
    parser_server_leaves(talk->parser);
    expect_calls(talk, "GET /reset 200 aborted, GET /closed 200 aborted, CONNECT db.test:5432 200");
}

static void only_a_whole_grpc_request_waits(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, 0, RPC("/a/Chat"));
    sender_data(&talk->client, 1, 0, RPC_MESSAGE);
    sender_headers(&talk->client, 3, END_STREAM, RPC("/a/Watch"));
    sender_headers(&talk->server, 3, 0, RPC_ANSWER);
    deliver(talk);
    parser_wait(talk->parser, 9000 * SECOND_NS);
    assert_int_equal(talk->parser->context.waiting, 0);
    sender_data(&talk->client, 1, END_STREAM, RPC_MESSAGE);
    expect_calls(talk, "");
    parser_wait(talk->parser, WAITING_NS);
    assert_int_equal(talk->parser->context.waiting, 1);
}

static void a_grpc_response_with_no_status_has_failed(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, RPC("/a/B"));
    sender_headers(&talk->server, 1, 0, ":status=404");
    sender_data(&talk->server, 1, END_STREAM, SLICE("no route"));
    expect_grpc(talk, 0, "unknown", true);
}

static void goaway_refuses_only_the_later_streams(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, GET("/a"));
    sender_headers(&talk->client, 3, END_STREAM, GET("/b"));
    sender_frame(&talk->client, NGHTTP2_GOAWAY, 0, 0, SLICE("\0\0\0\0\0\0\0\0"));
    sender_frame(&talk->server, NGHTTP2_GOAWAY, 0, 0, SLICE("\x7f\xff\xff\xff\0\0\0\0"));
    expect_calls(talk, "");
    sender_frame(&talk->server, NGHTTP2_GOAWAY, 0, 0, SLICE("\0\0\0\1\0\0\0\0going down"));
    sender_headers(&talk->server, 1, END_STREAM, ":status=200");
    expect_calls(talk, "GET /b unanswered, GET /a 200");
}

static void only_a_silent_unanswered_stream_times_out(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, RPC("/a/Watch"));
    sender_headers(&talk->client, 3, END_STREAM, GET("/hung"));
    sender_headers(&talk->client, 5, 0, RPC("/a/Upload"));
    sender_headers(&talk->server, 1, 0, RPC_ANSWER);
    deliver(talk);
    parser_wait(talk->parser, 59 * SECOND_NS);
    sender_data(&talk->client, 5, 0, RPC_MESSAGE);
    expect_calls(talk, "");
    parser_wait(talk->parser, 30 * SECOND_NS);
    sender_headers(&talk->server, 3, END_STREAM, ":status=200");
    expect_calls(talk, "GET /hung unanswered");
    parser_close(talk->parser, CLOSE_RUN_OVER);
    expect_calls(talk, "GET /hung unanswered, POST /a/Watch 200");
    expect_grpc(talk, 1, "unknown", false);
}

static void the_table_may_change_its_size(void **state)
{
    static const size_t SIZES[] = {0, 100, 65536, 30, 4096};
    struct http2_talk *talk = *state;

    char fields[6000];
    uint32_t id = 1;

    snprintf(fields, sizeof fields, GET("/a") "|x-long=%05000d", 7);
    for (size_t index = 0; index < 3 * ARRAY_LENGTH(SIZES); index++, id += 2) {
        if (index % 3 == 0)
            nghttp2_hd_deflate_change_table_size(talk->client.deflater, SIZES[index / 3]);
        sender_headers(&talk->client, id, END_STREAM, fields);
        sender_headers(&talk->server, id, END_STREAM, ":status=200");
        deliver(talk);
        assert_int_equal(parser_call(talk->parser, index)->request->headers.length,
                         strlen("host: shop.test\nx-long: \n") + 5000);
    }
    assert_int_equal(talk->parser->counters.limit_count, 0);
}

static void a_field_cannot_add_a_line(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, GET("/a") "|a=1\r\nb: 2| c\nd:e=3|=nameless");
    sender_headers(&talk->server, 1, END_STREAM, ":status=200");
    deliver(talk);
    assert_slice(parser_call(talk->parser, 0)->request->headers, "host: shop.test\na: 1  b: 2\n?c?d?e: 3\n");
}

static void huge_headers_are_cut_and_their_calls_count(void **state)
{
    static const int LENGTHS[] = {60000, 150000, 600000};
    struct http2_talk *talk = *state;

    char *fields = malloc(MIB);

    talk->client.fragment = HTTP2_USUAL_FRAME_LENGTH;
    for (uint32_t index = 0; index < ARRAY_LENGTH(LENGTHS); index++) {
        snprintf(fields, MIB, GET("/a") "|x-long=%0*d|x-next=%020000d", LENGTHS[index], 7, 7);
        sender_headers(&talk->client, 2 * index + 1, END_STREAM, fields);
        sender_headers(&talk->server, 2 * index + 1, END_STREAM, ":status=431");
    }
    free(fields);
    sender_headers(&talk->client, 7, END_STREAM, GET("/b"));
    sender_headers(&talk->server, 7, END_STREAM, ":status=200");
    expect_calls(talk, "GET /a 431, GET /a 431, GET /a 431, GET /b 200");
    assert_true(parser_call(talk->parser, 0)->request->headers.length <= HTTP2_MAX_LINES);
    assert_int_equal(limit_of(talk, "http2_header_bytes"), 3);
}

static void open_streams_are_capped_and_their_memory_returns(void **state)
{
    struct http2_talk *talk = *state;

    for (uint32_t index = 0; index < HTTP2_MAX_STREAMS + 5; index++) {
        sender_headers(&talk->client, 2 * index + 1, END_STREAM, GET("/a"));
        deliver(talk);
    }
    for (uint32_t index = 0; index < HTTP2_MAX_STREAMS + 5; index++) {
        sender_headers(&talk->server, 2 * (index * 7919 % (HTTP2_MAX_STREAMS + 5)) + 1, END_STREAM, ":status=200");
        deliver(talk);
    }
    assert_int_equal(talk->parser->call_count, HTTP2_MAX_STREAMS);
    assert_int_equal(limit_of(talk, "pending_calls"), 5);
    parser_wait(talk->parser, SECOND_NS);
    assert_true(pool_used(talk->parser->context.pool) < 8 * KIB);
}

static void the_figures_need_no_kept_messages(void **state)
{
    struct http2_talk *talk = *state;

    talk->parser->context.messages.keep = false;
    for (uint32_t id = 1; id <= 3; id += 2) {
        sender_headers(&talk->client, id, END_STREAM, RPC("/a/B") "|user-agent=test|content-length=0");
        sender_headers(&talk->server, id, END_STREAM, RPC_ANSWER "|server=test|grpc-status=3");
        expect_grpc(talk, id / 2, "3", true);
    }
    assert_null(parser_call(talk->parser, 1)->request);
}

static void an_upgrade_hands_over_what_follows_the_101(void **state)
{
    struct parser *http1 = parser_open(&HTTP1_PROTOCOL);
    struct slice answer = SLICE("HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\nframes");
    struct http2_talk *talk = *state;

    parser_client(http1, "GET /a HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n\r\n");
    assert_int_equal(HTTP1_PROTOCOL.feed(http1->state, &http1->context, FROM_SERVER, answer), PARSE_OPAQUE);
    assert_string_equal(http1->context.successor, "http2");
    assert_slice(http1->context.unread, "frames");
    parser_close(http1, CLOSE_RUN_OVER);
    assert_string_equal(parser_summary(http1), "GET /a 101");
    parser_free(http1);

    sender_headers(&talk->server, 1, END_STREAM, ":status=418");
    parser_feed(talk->parser, FROM_SERVER, sender_take(&talk->server));
    sender_headers(&talk->client, 3, END_STREAM, GET("/b"));
    sender_headers(&talk->server, 3, END_STREAM, ":status=418");
    expect_calls(talk, "GET /b 418");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HTTP2_TEST(streams_are_paired_by_id_and_timed_to_their_last_byte),
        HTTP2_TEST(padding_priority_and_continuations_are_no_content),
        HTTP2_TEST(interim_and_pushed_responses_are_no_calls),
        HTTP2_TEST(an_early_answer_is_one_call),
        HTTP2_TEST(grpc_status_comes_from_trailers),
        HTTP2_TEST(grpc_web_and_tunnels_are_plain_http2),
        HTTP2_TEST(a_reset_ends_its_stream),
        HTTP2_TEST(a_cancelled_stream_with_no_response_is_unanswered),
        HTTP2_TEST(cancelled_streams_leave_room_for_others),
        HTTP2_TEST(a_server_that_breaks_off_aborts_its_responses),
        HTTP2_TEST(only_a_whole_grpc_request_waits),
        HTTP2_TEST(a_grpc_response_with_no_status_has_failed),
        HTTP2_TEST(goaway_refuses_only_the_later_streams),
        HTTP2_TEST(only_a_silent_unanswered_stream_times_out),
        HTTP2_TEST(the_table_may_change_its_size),
        HTTP2_TEST(a_field_cannot_add_a_line),
        HTTP2_TEST(huge_headers_are_cut_and_their_calls_count),
        HTTP2_TEST(open_streams_are_capped_and_their_memory_returns),
        HTTP2_TEST(the_figures_need_no_kept_messages),
        HTTP2_TEST(an_upgrade_hands_over_what_follows_the_101),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
