#include "base/macros.h"
#include "proto/http1/head.h"
#include "support/parser_http1.h"

#define MAX_TURNS 6

struct example {
    const char *calls;
    const char *turns[MAX_TURNS]; /* the client's, the server's, the client's... */
};

static const struct example EXAMPLES[] = {
    {"GET /a 200, GET /b 404, GET /c 503", {GET("/a") GET("/b") GET("/c"), REPLY(200) REPLY(404) REPLY(503)}},
    {"HEAD /a 200, HEAD /b 200, GET /c 201",
     {"HEAD /a HTTP/1.1\r\n\r\nHEAD /b HTTP/1.1\r\n\r\n" GET("/c"), REPLY_HEAD(200, 50) CHUNKED_HEAD REPLY(201)}},
    {"GET /a 204, GET /b 304, GET /c 200",
     {GET("/a") GET("/b") GET("/c"), "HTTP/1.1 204 No Content\r\n\r\n" REPLY_HEAD(304, 50) REPLY(200)}},
    {"GET /a 200", {GET("/a"), "HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" REPLY(200)}},
    {"GET /a unanswered", {GET("/a"), "HTTP/1.1 100 Continue\r\n\r\n"}},
#define EXPECTING "PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n"
    {"PUT /a 201", {EXPECTING, "HTTP/1.1 100 Continue\r\n\r\n", "hello", REPLY(201)}},
    {"PUT /a 401, GET /b 200", {EXPECTING, REPLY(401), GET("/b"), REPLY(200)}},
    {"PUT /a 401, GET /b 200", {EXPECTING, REPLY(401), "hello" GET("/b"), REPLY(200)}},
    {"PUT /a 417, GET /b 200",
     {"PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n", REPLY(417),
      "0\r\n\r\n" GET("/b"), REPLY(200)}},
    {"POST /a 413, GET /b 200", {POST("/a", 19), REPLY(413), "GET /x HTTP/1.1\r\n\r\n" GET("/b"), REPLY(200)}},
    {"POST /a 413, GET /b 200", {POST("/a", 4) "ab", REPLY(413), "cd" GET("/b"), REPLY(200)}},
    {"GET /a 408", {"GET /a HTTP/1.1\r\nHost: te", REPLY(408)}},
    {"GET /a 200, GET /b 201",
     {GET("/a") GET("/b"), CHUNKED_HEAD "2;a=\"b\"\r\nhi\r\nA  \r\n0123456789\r\n0\r\nX: 1\r\n\r\n" REPLY(201)}},
    {"GET /a 200", {"GET /a HTTP/1.0\r\n\r\n", "HTTP/1.0 200 OK\r\n\r\n" REPLY(500)}},
    {"GET /a 200, GET /b 201",
     {"GET /a HTTP/1.1\r\nConnection: close\r\n\r\n",
      "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", GET("/b"), REPLY(201)}},
#define UPGRADE "GET /a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    {"GET /a 101", {UPGRADE "\x81\x05", "HTTP/1.1 101 Switching\r\n\r\n" REPLY(500), GET("/b"), REPLY(200)}},
    {"GET /a 426, GET /b 200", {UPGRADE GET("/b"), REPLY(426) REPLY(200)}},
    {"CONNECT h:443 200", {"CONNECT h:443 HTTP/1.1\r\n\r\n", REPLY_HEAD(200, 9), GET("/b"), REPLY(200)}},
    {"CONNECT h:443 407, GET /b 200", {"CONNECT h:443 HTTP/1.1\r\n\r\n", REPLY(407), GET("/b"), REPLY(200)}},
    {"QUERY /a 200, x.y! /b 501, DESCRIBE /c 405",
     {"QUERY /a HTTP/1.1\r\nContent-Length: 1\r\n\r\nqx.y! /b HTTP/1.1\r\n\r\nDESCRIBE /c HTTP/1.1\r\n\r\n",
      REPLY(200) REPLY(501) REPLY(405)}},
    {"GET /a 200, GET /b 201",
     {"GET /a HTTP/1.1\nHost: x\n\n" GET("/b"), "HTTP/1.1 200\nTransfer-Encoding: chunked\n\n1\na\n0\n\n" REPLY(201)}},
    {"GET /caf\xc3\xa9 x\x01 200",
     {"GET  /caf\xc3\xa9 x\x01  HTTP/1.1\r\nX: \x01\x7f\r\n b\r\nno colon\r\nA b : c\r\n\r\n", REPLY(200)}},
    {"GET /a 200, GET /b 201, GET /c 202, GET /d 203",
     {GET("/a") GET("/b") GET("/c") GET("/d"),
      "HTTP/1.1 200 \r\nContent-Length: 1\r\ncontent-length: 1\r\n\r\na"
      "HTTP/1.1 201\r\nContent-Length: 1, 1\r\nTransfer-Encoding: identity\r\n\r\na"
      "HTTP/1.1 202 OK\r\nContent-Length : 1 \r\n\r\na" REPLY(203)}},
    {"GET /a 200, GET /b 201",
     {GET("/a") GET("/b"),
      "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n0\r\n\r\n" REPLY(201)}},
    {"POST /a 200, GET /b 201",
     {"POST /a HTTP/1.1\r\nTransfer-Encoding: notchunked\r\nContent-Length: 3\r\n\r\n5\r\n" GET("/b"),
      "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nTransfer-Encoding: notchunked\r\n\r\n5\r\n" REPLY(201)}},
    {"GET /a 200, GET /b unanswered",
     {GET("/a") GET("/b"), "HTTP/1.1 200 OK\r\nTransfer-Encoding: notchunked\r\n\r\n0\r\n\r\n" REPLY(201)}},
    {"GET /a 200, GET /b unanswered",
     {GET("/a") GET("/b"), "HTTP/1.1 200 OK\nTransfer-Encoding: chunked, gzip\n\n0\r\n\r\n" REPLY(201)}},
    {"POST /a 426, GET /b 200",
     {"POST /a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nhi" GET("/b"),
      REPLY(426) REPLY(200)}},
    {"GET /a 200, GET /b 201",
     {GET("/a") GET("/b"), CHUNKED_HEAD "1;a=\"b c\"\r\nx\r\n0\r\nDigest: a b\r\nX:\r\n\r\n" REPLY(201)}},
    {"GET /a 200, GET /b 201", {"\r\n" GET("/a") "\r\n\n" GET("/b"), "\r\n" REPLY(200) "\r\n" REPLY(201)}},
    {"GET /a 200", {GET("/a"), REPLY_HEAD(200, 100) "cut"}},
    {"GET /a 502", {GET("/a"), "HTTP/1.1 502 Bad Gateway\r\nServ"}},
    {"GET /a 200, GET /b unanswered, GET /c unanswered", {GET("/a") GET("/b") "GET /c HTTP/1.1\r\nHo", REPLY(200)}},
    {"GET /a 200", {"", REPLY(408) REPLY(400), GET("/a"), REPLY(200)}},
};

static void examples_give_their_calls_under_every_split(void **state)
{
    static const size_t SPLITS[] = {0, 1, 2, 3, 7, 20, 50};

    for (size_t index = 0; index < ARRAY_LENGTH(EXAMPLES) * ARRAY_LENGTH(SPLITS); index++) {
        const struct example *example = &EXAMPLES[index / ARRAY_LENGTH(SPLITS)];
        struct parser *parser = parser_open(&HTTP1_PROTOCOL);

        parser->split = SPLITS[index % ARRAY_LENGTH(SPLITS)];
        for (size_t turn = 0; turn < MAX_TURNS && example->turns[turn]; turn++)
            parser_feed(parser, turn % 2 ? FROM_SERVER : FROM_CLIENT, slice_of(example->turns[turn]));
        parser_close(parser, CLOSE_ENDED);
        if (strcmp(parser_summary(parser), example->calls) != 0 || parser->counters.limit_count)
            fail_msg("example %zu, split %zu: \"%s\" and %zu limits", index / ARRAY_LENGTH(SPLITS), parser->split,
                     parser_summary(parser), parser->counters.limit_count);
        parser_free(parser);
    }
}

static void llhttp_takes_every_well_formed_head(void **state)
{
    struct slice request = SLICE("PUT /a?b=c HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nhi");
    struct slice response = SLICE(CHUNKED_HEAD "0\r\n\r\n");
    struct head head;
    llhttp_t parser;

    assert_int_equal(head_parse(&parser, request, FROM_CLIENT, &head), request.length - 2);
    assert_int_equal(parser.method, HTTP_PUT);
    assert_slice(head.line.target, "/a?b=c");
    assert_slice(head.headers, "Host: x\r\nContent-Length: 2\r\n");
    assert_int_equal(head_parse(&parser, response, FROM_SERVER, &head), strlen(CHUNKED_HEAD));
    assert_int_equal(head.framing, FRAMING_CHUNKED);
    assert_int_equal(head_parse(&parser, SLICE("GET /a\r\n\r\n"), FROM_CLIENT, &head), 0);
    assert_int_equal(head_parse(&parser, SLICE("OPTIONS /a RTSP/1.0\r\n\r\n"), FROM_CLIENT, &head), 0);
}

static void a_call_has_every_field(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, "PO");
    parser_wait(parser, 5);
    parser_client(parser, "ST /orders/7?a=b HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi");
    parser_server(parser, REPLY_HEAD(503, 4) "bu");
    parser_wait(parser, 5);
    parser_server(parser, "sy");

    const struct call *call = parser_call(parser, 0);
    assert_string_equal(call->protocol, "http1");
    assert_int_equal(call->start_ns, SECOND_NS);
    assert_int_equal(call->end_ns, SECOND_NS + 10);
    assert_true(call->answered && call->error);
    assert_int_equal(call->http_status, 503);
    assert_slice(call->version, "HTTP/1.0");
    assert_slice(call->endpoint, "POST /orders/{id}");
    assert_slice(call->request->headers, "Content-Length: 2\r\n");
    assert_slice(call->request->body, "hi");
    assert_slice(call->response->headers, "Content-Length: 4\r\n");
    assert_slice(call->response->body, "busy");
    assert_false(call->request->truncated || call->response->truncated);
}

static void a_body_ended_by_close_ends_at_its_last_byte(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, GET("/a"));
    parser_server(parser, "HTTP/1.0 200 OK\r\n\r\n");
    parser_wait(parser, 100 * SECOND_NS);
    parser_server(parser, "all");
    parser_wait(parser, SECOND_NS);
    parser_close(parser, CLOSE_ENDED);
    assert_calls(parser, "GET /a 200");
    assert_int_equal(parser_call(parser, 0)->end_ns, 101 * SECOND_NS);
    assert_false(parser_call(parser, 0)->response->truncated);
}

static void the_end_of_the_run_counts_only_begun_responses(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, GET("/a") GET("/b"));
    parser_server(parser, REPLY_HEAD(200, 10) "part");
    parser_close(parser, CLOSE_RUN_OVER);
    assert_calls(parser, "GET /a 200");
    assert_true(parser_call(parser, 0)->response->truncated);
    assert_int_equal(parser_call(parser, 0)->response->body_size, 10);
}

static void a_late_response_goes_to_the_request_that_timed_out(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, "HEAD /slow HTTP/1.1\r\n\r\n");
    parser_wait(parser, 59 * SECOND_NS);
    assert_calls(parser, "");
    parser_wait(parser, SECOND_NS);
    assert_calls(parser, "HEAD /slow unanswered");
    parser_client(parser, GET("/next"));
    parser_wait(parser, SECOND_NS);
    parser_server(parser, REPLY_HEAD(504, 20) REPLY(200));
    parser_client(parser, GET("/late"));
    parser->context.time_ns += 60 * SECOND_NS;
    parser_server(parser, REPLY(200));
    parser_close(parser, CLOSE_ENDED);
    assert_calls(parser, "HEAD /slow unanswered, GET /next 200, GET /late unanswered");
}

static void a_long_upload_does_not_time_out(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, POST("/a", 3));
    for (int second = 0; second < 3; second++) {
        parser_wait(parser, 50 * SECOND_NS);
        parser_client(parser, "x");
    }
    parser_server(parser, REPLY(201));
    assert_calls(parser, "POST /a 201");
}

static void a_408_that_crosses_a_request_is_not_its_response(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, GET("/a"));
    parser->context.caught_up = false;
    parser_server(parser, REPLY(408));
    parser_close(parser, CLOSE_ENDED);
    assert_calls(parser, "GET /a unanswered");
}

static void messages_stay_within_their_limits(void **state)
{
    struct parser *parser = *state;

    parser->context.messages = (struct message_limits){.keep = true, .request_body = 2, .response_body = 3};
    parser_client(parser, POST("/a", 4) "abcd" GET("/b"));
    parser_server(parser, CHUNKED_HEAD "2\r\nab\r\n2\r\ncd\r\n0\r\n\r\n");
    parser_server(parser, "HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 6\r\n\r\nabcdef");
    assert_slice(parser_call(parser, 0)->request->body, "ab");
    assert_slice(parser_call(parser, 0)->response->body, "abc");
    assert_int_equal(parser_call(parser, 0)->response->body_size, 4);
    assert_true(parser_call(parser, 0)->request->truncated && parser_call(parser, 0)->response->truncated);
    assert_slice(parser_call(parser, 1)->response->body, "abcdef");

    parser->context.messages = (struct message_limits){0};
    parser_client(parser, POST("/c", 1) "x");
    parser->context.messages.keep = true;
    parser_server(parser, REPLY(200));
    assert_true(parser_call(parser, 2)->request->truncated);
    assert_slice(parser_call(parser, 2)->request->headers, "");
}

static enum probe_result probe(const char *text, bool stream_start)
{
    return HTTP1_PROTOCOL.probe(&(struct probe_input){slice_of(text), TRANSPORT_TCP, stream_start});
}

static void the_probe_knows_http1_and_nothing_else(void **state)
{
    static const char *const OTHERS[] = {
        "OPTIONS rtsp://h/a RTSP/1.0\r\n",
        "RTSP/1.0 200 OK\r\n",
        "OPTIONS sip:a@h SIP/2.0\r\n",
        "SIP/2.0 200 OK\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET key\r\n",
        "*1\r\n$4\r\nPING\r\n",
        "SSH-2.0-OpenSSH_9.2\r\n",
        "\x16\x03\x01",
    };
    char long_line[2 * PROBE_MAX_BYTES] = "GET /";

    for (size_t index = 0; index < ARRAY_LENGTH(OTHERS); index++)
        assert_int_equal(probe(OTHERS[index], true), PROBE_NO);
    assert_int_equal(probe("\r\nbrew /pot HTTP/1.0\n", true), PROBE_FROM_CLIENT);
    assert_int_equal(probe("HTTP/1.1 200", false), PROBE_FROM_SERVER);
    assert_int_equal(probe("GET /a HTT", true), PROBE_MORE);
    assert_int_equal(probe("HTTP/1.", true), PROBE_MORE);
    assert_int_equal(probe("OST /a HTTP/1.1\r\n", false), PROBE_NO);
    assert_int_equal(probe("XGET /a HTTP/1.1\r\n", false), PROBE_NO);
    assert_int_equal(probe("PROPPATCH /a HTTP/1.1\r\n", false), PROBE_FROM_CLIENT);
    memset(long_line + 5, 'a', PROBE_MAX_BYTES);
    assert_int_equal(probe(long_line, true), PROBE_FROM_CLIENT);
    long_line[4] = 'a';
    assert_int_equal(probe(long_line, true), PROBE_NO);
    assert_int_equal(HTTP1_PROTOCOL.probe(&(struct probe_input){SLICE("NOTIFY * HTTP/1.1\r\n"), TRANSPORT_UDP, true}),
                     PROBE_NO);
}

static void a_server_that_leaves_before_the_declared_end_aborts_the_call(void **state)
{
    static const char *const RESPONSES[][3] = {
        /* what came, and the call after a FIN and after a reset */
        {REPLY(200), "GET /a 200", "GET /a 200"},
        {"HTTP/1.1 200 OK\r\nServer: te", "GET /a 200 aborted", "GET /a 200 aborted"},
        {REPLY_HEAD(200, 9) "half", "GET /a 200 aborted", "GET /a 200 aborted"},
        {CHUNKED_HEAD "2\r\nok\r\n", "GET /a 200 aborted", "GET /a 200 aborted"},
        {"HTTP/1.0 200 OK\r\n\r\nuntil the close", "GET /a 200", "GET /a 200 aborted"},
        {"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n\x81", "GET /a 101", "GET /a 101"},
    };

    for (size_t index = 0; index < 2 * ARRAY_LENGTH(RESPONSES); index++) {
        struct parser *parser = parser_open(&HTTP1_PROTOCOL);

        parser_client(parser, GET("/a"));
        parser_server(parser, RESPONSES[index / 2][0]);
        parser_wait(parser, WAITING_NS);
        assert_int_equal(parser->context.waiting, 0);
        parser->context.server_reset = index % 2;
        parser_server_leaves(parser);
        assert_calls(parser, RESPONSES[index / 2][1 + index % 2]);
        parser_free(parser);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(examples_give_their_calls_under_every_split),
        cmocka_unit_test(the_probe_knows_http1_and_nothing_else),
        cmocka_unit_test(llhttp_takes_every_well_formed_head),
        HTTP1_TEST(a_call_has_every_field),
        HTTP1_TEST(a_body_ended_by_close_ends_at_its_last_byte),
        HTTP1_TEST(the_end_of_the_run_counts_only_begun_responses),
        HTTP1_TEST(a_late_response_goes_to_the_request_that_timed_out),
        HTTP1_TEST(a_long_upload_does_not_time_out),
        HTTP1_TEST(a_408_that_crosses_a_request_is_not_its_response),
        HTTP1_TEST(messages_stay_within_their_limits),
        cmocka_unit_test(a_server_that_leaves_before_the_declared_end_aborts_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
