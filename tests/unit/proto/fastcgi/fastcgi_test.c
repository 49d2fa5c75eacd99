#include "base/macros.h"
#include "proto/fastcgi/connection.h"
#include "proto/fastcgi/fastcgi.h"
#include "support/fastcgi_records.h"
#include "support/parser.h"
#include "support/unit.h"

static void send_record(struct parser *parser, int type, int id, struct slice content)
{
    static char room[8 + UINT16_MAX + 8];
    bool from_server = type == FASTCGI_END || type == FASTCGI_OUTPUT || type == FASTCGI_ERRORS;

    parser_feed(parser, from_server ? FROM_SERVER : FROM_CLIENT, fastcgi_record(room, type, id, content));
}

static void ask(struct parser *parser, int id, const char *uri, const char *body)
{
    char room[1024];

    parser_feed(parser, FROM_CLIENT, fastcgi_request(room, id, "POST", uri, slice_of(body)));
}

static void answer(struct parser *parser, int id, const char *output)
{
    send_record(parser, FASTCGI_OUTPUT, id, slice_of(output));
    send_record(parser, FASTCGI_END, id, FASTCGI_COMPLETE);
}

static void a_call_reads_alike_however_it_is_split(void **state)
{
    for (size_t split = 0; split < 20; split++) {
        struct parser *parser = parser_open(&FASTCGI_PROTOCOL);

        parser->split = split;
        ask(parser, 1, "/orders/17?full=1", "sent");
        send_record(parser, FASTCGI_ERRORS, 1, SLICE("first\r\nsec"));
        send_record(parser, FASTCGI_ERRORS, 1, SLICE("ond"));
        send_record(parser, FASTCGI_OUTPUT, 1, SLICE("Status: 503 Busy\r\nA: b\r\n\r"));
        send_record(parser, FASTCGI_OUTPUT, 1, SLICE("\nbo"));
        send_record(parser, FASTCGI_ERRORS, 1, SLICE("third\n"));
        answer(parser, 1, "dy");
        const struct call *call = parser_call(parser, 0);
        assert_string_equal(parser_summary(parser), "POST /orders/17?full=1 503");
        assert_true(call->error && call->http_status == 503 && !call->request->truncated && !call->response->truncated);
        assert_slice(call->endpoint, "POST /orders/{id}");
        assert_slice(call->request->headers, "x-name: a b\n");
        assert_slice(call->request->body, "sent");
        assert_slice(
            call->response->headers,
            "fastcgi-stderr: first\nfastcgi-stderr: second\nStatus: 503 Busy\r\nA: b\nfastcgi-stderr: third\n");
        assert_slice(call->response->body, "body");
        parser_free(parser);
    }
}

static void the_status_is_the_one_that_the_web_server_sends(void **state)
{
    const char *const outputs[] = {"A: b\n\n",        "Location: /\r\n\r\n", "\r\n",
                                   "Status: two\n\n", "Status: 404\n\n",     "A: b\n"};
    struct parser *parser = parser_open(&FASTCGI_PROTOCOL);

    for (size_t index = 0; index < ARRAY_LENGTH(outputs); index++) {
        ask(parser, 1, "/", "");
        answer(parser, 1, outputs[index]);
        assert_int_equal(parser_call(parser, index)->error, index == 3 || index == 5);
    }
    ask(parser, 1, "/", "");
    send_record(parser, FASTCGI_END, 1, SLICE("\0\0\0\0\2\0\0\0"));
    assert_string_equal(parser_summary(parser), "POST / 200, POST / 302, POST / 200, POST / BAD_STATUS, POST / 404, "
                                                "POST / NO_RESPONSE, POST / OVERLOADED");
    parser_free(parser);
}

static void requests_on_one_connection_pair_by_id(void **state)
{
    struct parser *parser = parser_open(&FASTCGI_PROTOCOL);

    ask(parser, 1, "/slow", "");
    ask(parser, 2, "/quick", "");
    ask(parser, 3, "/cancelled", "");
    ask(parser, 4, "/cut", "");
    ask(parser, 5, "/never", "");
    send_record(parser, FASTCGI_ABORT, 3, SLICE(""));
    answer(parser, 2, "Status: 201\n\n");
    answer(parser, 1, "Status: 202\n\n");
    answer(parser, 3, "\n");
    send_record(parser, FASTCGI_OUTPUT, 4, SLICE("\nhalf"));
    parser_server_leaves(parser);
    assert_string_equal(parser_summary(parser), "POST /quick 201, POST /slow 202, POST /cancelled 200 abandoned, "
                                                "POST /cut 200 aborted, POST /never unanswered");
    parser_free(parser);
}

static void a_gap_in_a_body_costs_only_that_body(void **state)
{
    struct parser *parser = parser_open(&FASTCGI_PROTOCOL);

    ask(parser, 1, "/large", "");
    send_record(parser, FASTCGI_OUTPUT, 1, SLICE("\nstart"));
    assert_int_equal(parser_gap(parser, FROM_SERVER, 100000), PARSE_OK);
    ask(parser, 1, "/hidden", "");
    assert_int_equal(parser_gap(parser, FROM_SERVER, 100), PARSE_LOST);
    ask(parser, 1, "/next", "");
    answer(parser, 1, "Status: 500\n\n");
    assert_string_equal(parser_summary(parser), "POST /large 200, POST /next 500");
    assert_true(parser_call(parser, 0)->response->truncated);
    parser_free(parser);
}

static void heads_and_the_error_stream_have_caps(void **state)
{
    static char filler[60000];
    struct parser *parser = parser_open(&FASTCGI_PROTOCOL);

    memset(filler, 'x', sizeof filler);
    send_record(parser, FASTCGI_BEGIN, 1, FASTCGI_RESPONDER);
    for (size_t index = 0; index < 6; index++)
        send_record(parser, FASTCGI_PARAMETERS + (int[]){0, 2, 3}[index / 2], 1, (struct slice){filler, sizeof filler});
    answer(parser, 1, "");
    assert_int_equal(counters_limit(&parser->counters, "http_head_bytes"), 2);
    assert_slice(parser_call(parser, 0)->status, "unknown");
    assert_in_range(parser_call(parser, 0)->response->headers.length, FASTCGI_MAX_ERRORS, FASTCGI_MAX_ERRORS + 32);
    parser_free(parser);
}

static void only_the_start_of_a_request_is_taken_for_fastcgi(void **state)
{
    const struct slice others[] = {
        SLICE("\1\1\0\0\0\x08\0\0\0\1\0\0\0\0\0\0"), SLICE("\1\1\0\1\0\x09\0\0\0\1\0\0\0\0\0\0"),
        SLICE("\1\1\0\1\0\x08\0\0\0\4\0\0\0\0\0\0"), SLICE("\1\0\0\0\x0e"), SLICE("GET / HTTP/1.1\r\n")};
    char room[256];
    struct slice request = fastcgi_request(room, 1, "GET", "/", SLICE(""));

    assert_int_equal(FASTCGI_PROTOCOL.probe(&(struct probe_input){request, TRANSPORT_UNIX, false}), PROBE_FROM_CLIENT);
    assert_int_equal(FASTCGI_PROTOCOL.probe(&(struct probe_input){slice_head(request, 9), TRANSPORT_TCP, true}),
                     PROBE_MORE);
    for (size_t index = 0; index < ARRAY_LENGTH(others); index++)
        assert_int_equal(FASTCGI_PROTOCOL.probe(&(struct probe_input){others[index], TRANSPORT_TCP, true}), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_reads_alike_however_it_is_split),
        cmocka_unit_test(the_status_is_the_one_that_the_web_server_sends),
        cmocka_unit_test(requests_on_one_connection_pair_by_id),
        cmocka_unit_test(a_gap_in_a_body_costs_only_that_body),
        cmocka_unit_test(heads_and_the_error_stream_have_caps),
        cmocka_unit_test(only_the_start_of_a_request_is_taken_for_fastcgi),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
