/* Detecting HTTP/2, joining it in mid-stream, and going on after a loss. */
#include "support/http2_talk.h"

static enum probe_result probe(struct slice head, bool stream_start)
{
    return HTTP2_PROTOCOL.probe(&(struct probe_input){head, TRANSPORT_TCP, stream_start});
}

static void lose(struct http2_talk *talk, enum direction from)
{
    struct slice lost = sender_take(from == FROM_CLIENT ? &talk->client : &talk->server);

    assert_int_equal(parser_gap(talk->parser, from, lost.length), PARSE_LOST);
}

static void miss_the_start(struct http2_talk *talk)
{
    sender_take(&talk->client);
    sender_take(&talk->server);
    talk->parser->context.joined_late = true;
}

static void either_opening_tells_the_roles(void **state)
{
    struct http2_talk *talk = *state;

    assert_int_equal(probe(sender_take(&talk->client), true), PROBE_FROM_CLIENT);
    assert_int_equal(probe(slice_head(HTTP2_PREFACE, 20), true), PROBE_MORE);
    struct slice settings = sender_take(&talk->server);
    assert_int_equal(probe(settings, true), PROBE_FROM_SERVER);
    assert_int_equal(probe(slice_head(settings, 11), true), PROBE_MORE);
    assert_int_equal(probe(settings, false), PROBE_MORE);
    assert_int_equal(HTTP2_PROTOCOL.probe(&(struct probe_input){HTTP2_PREFACE, TRANSPORT_UDP, true}), PROBE_NO);
}

static void in_mid_stream_a_header_block_tells_the_roles(void **state)
{
    struct http2_talk *talk = *state;

    miss_the_start(talk);
    sender_frame(&talk->client, NGHTTP2_WINDOW_UPDATE, 0, 0, SLICE("\0\0\1\0"));
    sender_headers(&talk->client, 91, 0, RPC("/a/B"));
    assert_int_equal(probe(sender_take(&talk->client), false), PROBE_FROM_CLIENT);
    sender_data(&talk->server, 89, 0, RPC_MESSAGE);
    sender_headers(&talk->server, 91, 0, ":status=503");
    assert_int_equal(probe(sender_take(&talk->server), false), PROBE_FROM_SERVER);
    sender_data(&talk->server, 91, 0, RPC_MESSAGE);
    sender_headers(&talk->server, 91, END_STREAM, "grpc-status=0");
    assert_int_equal(probe(sender_take(&talk->server), false), PROBE_MORE);
}

static void other_traffic_is_not_taken_for_it(void **state)
{
    const struct slice others[] = {
        SLICE("PRI * HTTP/1.1\r\n\r\n"),
        SLICE("\0\0\0\x08\x04\xd2\x16\x2f\0"),                   /* PostgreSQL asks for TLS */
        SLICE("\0\0\0\x0e\0\x12\0\0\0\0\0\1\0\4test"),           /* Kafka */
        SLICE("\0\0\0\x04\0\0\0\0\0\0\0\x04\0\0\0\0\0\0"),       /* words behind their lengths */
        SLICE("\0\0\x06\x04\0\0\0\0\0\x51\x52\x53\x54\x55\x56"), /* SETTINGS in form only */
        SLICE("\0\0\0\0\0\0\0\0\0\0\0\0"),
    };
    uint64_t seed = 1;
    char noise[40];

    for (size_t index = 0; index < ARRAY_LENGTH(others); index++)
        assert_int_equal(probe(others[index], true), PROBE_NO);
    for (size_t round = 0; round < 1000000; round++) { /* small numbers, as most binary protocols have */
        for (size_t at = 0; at < sizeof noise; at++)
            noise[at] = (char)(random_below(&seed, 2) ? 0 : random_below(&seed, random_below(&seed, 2) ? 8 : 256));
        assert_in_range(probe((struct slice){noise, sizeof noise}, false), PROBE_NO, PROBE_MORE);
    }
}

static void a_missed_table_gives_unknown_and_never_another_entry(void **state)
{
    struct http2_talk *talk = *state;

    /* `:path /old` and `:status 503` are the entries that were missed. */
    miss_the_start(talk);
    sender_frame(&talk->client, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 5, SLICE("\x82\x86\xbe"));
    sender_frame(&talk->client, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 7, SLICE("\x82\x86\x44\x04/new"));
    sender_frame(&talk->client, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 9, SLICE("\x82\x86\xbf"));
    /* An entry with a missed name still moves the others along. */
    sender_frame(&talk->client, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 11,
                 SLICE("\x7f\x05\x06secret\x82\x86\xbf\xbe"));
    sender_frame(&talk->server, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 3, SLICE("\x88"));
    sender_frame(&talk->server, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 5, SLICE("\x88"));
    sender_frame(&talk->server, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 7, SLICE("\xbe"));
    sender_frame(&talk->server, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 9,
                 SLICE("\x48\x03"
                       "429"));
    sender_frame(&talk->server, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 11, SLICE("\xbe"));
    expect_calls(talk, "unknown 200, GET /new unknown, unknown 429, GET /new 429");
    assert_slice(parser_call(talk->parser, 0)->method, "GET");
    assert_int_equal(parser_call(talk->parser, 1)->http_status, 0);
    assert_slice(parser_call(talk->parser, 3)->request->headers, "");
    assert_int_equal(limit_of(talk, "unnamed_calls"), 3);
}

static void grpc_on_an_open_channel_is_told_by_its_shape(void **state)
{
    struct http2_talk *talk = *state;

    for (uint32_t id = 1; id <= 5; id += 2) {
        sender_headers(&talk->client, id, 0, RPC("/a/B"));
        sender_data(&talk->client, id, END_STREAM, id < 5 ? RPC_MESSAGE : SLICE("{\"a\": 1}"));
        sender_headers(&talk->server, id, 0, RPC_ANSWER);
        sender_headers(&talk->server, id, END_STREAM, "grpc-status=14");
        if (id == 1)
            miss_the_start(talk);
    }
    expect_calls(talk, "POST /a/B 200, POST /a/B 200");
    assert_string_equal(parser_call(talk->parser, 0)->protocol, "grpc");
    assert_slice(parser_call(talk->parser, 0)->grpc_status, "unknown");
    assert_string_equal(parser_call(talk->parser, 1)->protocol, "http2");
    assert_int_equal(limit_of(talk, "unnamed_calls"), 1);
}

static void a_gap_inside_data_loses_nothing(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, GET("/a"));
    sender_headers(&talk->client, 3, END_STREAM, GET("/b"));
    sender_headers(&talk->server, 1, 0, ":status=418");
    deliver(talk);
    sender_data(&talk->server, 1, END_STREAM, SLICE("0123456789"));
    parser_feed(talk->parser, FROM_SERVER, slice_head(sender_take(&talk->server), HTTP2_FRAME_HEADER_SIZE + 4));
    assert_int_equal(parser_gap(talk->parser, FROM_SERVER, 6), PARSE_OK);
    sender_headers(&talk->server, 3, END_STREAM, ":status=418");
    expect_calls(talk, "GET /a 418, GET /b 418");

    const struct message *response = parser_call(talk->parser, 0)->response;
    assert_slice(response->body, "0123");
    assert_true(response->truncated && response->body_size == 10);
    assert_int_equal(talk->parser->counters.limit_count, 0);
}

static void a_lost_insertion_shifts_no_status(void **state)
{
    struct http2_talk *talk = *state;

    for (uint32_t id = 1; id <= 7; id += 2)
        sender_headers(&talk->client, id, END_STREAM, GET("/a"));
    sender_headers(&talk->server, 1, END_STREAM, ":status=201");
    deliver(talk);
    sender_headers(&talk->server, 3, END_STREAM, ":status=503");
    lose(talk, FROM_SERVER);
    sender_headers(&talk->server, 5, END_STREAM, ":status=503");
    sender_headers(&talk->server, 7, END_STREAM, ":status=429");
    deliver(talk);
    parser_wait(talk->parser, 60 * SECOND_NS);
    expect_calls(talk, "GET /a 201, GET /a unknown, GET /a 429");
    assert_int_equal(limit_of(talk, "unpaired_calls"), 1);
}

static void a_gap_inside_a_header_block_keeps_the_call(void **state)
{
    struct http2_talk *talk = *state;

    deliver(talk);
    sender_headers(&talk->client, 1, END_STREAM, GET("/a") "|x-last=0123456789");
    struct slice request = sender_take(&talk->client);
    parser_feed(talk->parser, FROM_CLIENT, slice_head(request, request.length - 3));
    assert_int_equal(parser_gap(talk->parser, FROM_CLIENT, 3), PARSE_LOST);
    sender_headers(&talk->client, 3, END_STREAM, GET("/b") "|x-last=0123456789");
    sender_headers(&talk->server, 1, END_STREAM, ":status=200");
    sender_headers(&talk->server, 3, END_STREAM, ":status=200");
    expect_calls(talk, "GET /a 200, GET /b 200");
    assert_slice(parser_call(talk->parser, 1)->request->headers, "");
}

static void frames_are_found_behind_the_rest_of_a_body(void **state)
{
    static const char ZEROS[3000];
    struct http2_talk *talk = *state;

    for (uint32_t split = 0, id = 1; split < 2000; split = split * 3 + 1, id += 4) {
        size_t before = talk->parser->call_count;

        talk->parser->split = split;
        sender_headers(&talk->client, id, END_STREAM, GET("/long"));
        sender_headers(&talk->client, id + 2, END_STREAM, GET("/next"));
        sender_headers(&talk->server, id, 0, ":status=200");
        sender_data(&talk->server, id, 0, SLICE("start"));
        deliver(talk);
        assert_int_equal(parser_gap(talk->parser, FROM_SERVER, 500), PARSE_LOST);
        sender_raw(&talk->server, (struct slice){ZEROS, sizeof ZEROS});
        sender_data(&talk->server, id, END_STREAM, SLICE("end"));
        sender_headers(&talk->server, id + 2, END_STREAM, ":status=404");
        deliver(talk);
        assert_slice(parser_call(talk->parser, before)->response->body, "start");
        assert_true(parser_call(talk->parser, before)->response->truncated);
        assert_int_equal(parser_call(talk->parser, before + 1)->http_status, 404);
    }
}

static void a_long_body_of_a_missed_request_is_followed_and_not_searched(void **state)
{
    struct slice decoy = SLICE("\0\0\1\1\5\0\0\0\x09\x88\0\0\4\x08\0\0\0\0\0"); /* 200 on stream 9 */
    char body[HTTP2_USUAL_FRAME_LENGTH] = {0};
    struct http2_talk *talk = *state;

    miss_the_start(talk);
    sender_headers(&talk->client, 9, END_STREAM, GET("/a"));
    sender_data(&talk->server, 7, 0, (struct slice){body, sizeof body});
    memcpy(body, decoy.data, decoy.length);
    sender_data(&talk->server, 7, 0, (struct slice){body, sizeof body});
    sender_headers(&talk->server, 9, END_STREAM, ":status=404");
    expect_calls(talk, "GET /a 404");
}

static void a_stream_whose_end_was_lost_is_counted_in_time(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, RPC("/a/Ended"));
    sender_headers(&talk->client, 3, END_STREAM, RPC("/a/Watch"));
    sender_headers(&talk->server, 1, 0, RPC_ANSWER);
    sender_headers(&talk->server, 3, 0, RPC_ANSWER);
    deliver(talk);
    sender_headers(&talk->server, 1, END_STREAM, "grpc-status=0");
    lose(talk, FROM_SERVER);
    sender_data(&talk->server, 3, 0, RPC_MESSAGE);
    deliver(talk);
    sender_headers(&talk->client, 5, END_STREAM, GET("/hung"));
    deliver(talk);
    parser_wait(talk->parser, 60 * SECOND_NS);
    expect_calls(talk, "POST /a/Ended 200, GET /hung unanswered");
    assert_slice(parser_call(talk->parser, 0)->grpc_status, "unknown");
    assert_int_equal(limit_of(talk, "unnamed_calls"), 1);
}

static void broken_frames_are_counted_and_passed(void **state)
{
    struct http2_talk *talk = *state;

    sender_frame(&talk->client, NGHTTP2_PING, 0, 0, SLICE("too short"));
    sender_headers(&talk->client, 1, END_STREAM, GET("/a"));
    sender_frame(&talk->client, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 3, SLICE("\x82\x86\x84\x80"));
    sender_headers(&talk->server, 1, END_STREAM, ":status=200");
    sender_headers(&talk->server, 3, END_STREAM, ":status=400");
    talk->parser->split = 1;
    expect_calls(talk, "GET /a 200, GET / 400");
    assert_int_equal(limit_of(talk, "unreadable_messages"), 2);
}

static void without_memory_nothing_is_made_up(void **state)
{
    struct http2_talk *talk = *state;

    sender_headers(&talk->client, 1, END_STREAM, GET("/a"));
    sender_headers(&talk->server, 1, END_STREAM, ":status=503");
    struct slice request = sender_take(&talk->client);
    struct slice response = sender_take(&talk->server);
    for (size_t cap = 0; cap <= 8 * KIB; cap += 32) {
        struct parser *parser = parser_open_with_memory(&HTTP2_PROTOCOL, cap);

        parser_feed(parser, FROM_CLIENT, request);
        parser_feed(parser, FROM_SERVER, response);
        if (strcmp(parser_summary(parser), "GET /a 503") != 0) {
            assert_true(cap < 8 * KIB && counters_limit(&parser->counters, "parser_memory"));
            assert_true(!parser->call_count || strstr(parser->summary, "unknown"));
        }
        parser_free(parser);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HTTP2_TEST(either_opening_tells_the_roles),
        HTTP2_TEST(in_mid_stream_a_header_block_tells_the_roles),
        HTTP2_TEST(other_traffic_is_not_taken_for_it),
        HTTP2_TEST(a_missed_table_gives_unknown_and_never_another_entry),
        HTTP2_TEST(grpc_on_an_open_channel_is_told_by_its_shape),
        HTTP2_TEST(a_gap_inside_data_loses_nothing),
        HTTP2_TEST(a_lost_insertion_shifts_no_status),
        HTTP2_TEST(a_gap_inside_a_header_block_keeps_the_call),
        HTTP2_TEST(frames_are_found_behind_the_rest_of_a_body),
        HTTP2_TEST(a_long_body_of_a_missed_request_is_followed_and_not_searched),
        HTTP2_TEST(a_stream_whose_end_was_lost_is_counted_in_time),
        HTTP2_TEST(broken_frames_are_counted_and_passed),
        HTTP2_TEST(without_memory_nothing_is_made_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
