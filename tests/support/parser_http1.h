#ifndef TALKMAP_TESTS_PARSER_HTTP1_H
#define TALKMAP_TESTS_PARSER_HTTP1_H

#include "proto/http1/http1.h"
#include "support/parser.h"
#include "support/unit.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: test\r\n\r\n"
#define POST(path, length) "POST " path " HTTP/1.1\r\nContent-Length: " #length "\r\n\r\n"
#define REPLY_HEAD(status, length) "HTTP/1.1 " #status " Reason\r\nContent-Length: " #length "\r\n\r\n"
#define REPLY(status) REPLY_HEAD(status, 2) "ok"
#define CHUNKED_HEAD "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

/* A test whose state is an open HTTP/1 parser. */
#define HTTP1_TEST(test) cmocka_unit_test_setup_teardown(test, open_http1_parser, free_http1_parser)
#define assert_calls(parser, wanted) assert_string_equal(parser_summary(parser), wanted)

static inline int open_http1_parser(void **state)
{
    *state = parser_open(&HTTP1_PROTOCOL);
    return 0;
}

static inline int free_http1_parser(void **state)
{
    parser_free(*state);
    return 0;
}

#endif
