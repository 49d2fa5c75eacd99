#ifndef TALKMAP_TESTS_HTTP2_TALK_H
#define TALKMAP_TESTS_HTTP2_TALK_H

#include <stdlib.h>

#include "proto/http2/http2.h"
#include "support/http2_sender.h"
#include "support/parser.h"
#include "support/unit.h"

#define GET(path) ":method=GET|:scheme=http|:authority=shop.test|:path=" path
#define RPC(path) ":method=POST|:scheme=http|:path=" path "|content-type=application/grpc|te=trailers"
#define RPC_ANSWER ":status=200|content-type=application/grpc"
#define RPC_MESSAGE SLICE("\0\0\0\0\2hi")

/* A parser between two senders, as a cmocka fixture. What they write reaches it at `deliver`. */
struct http2_talk {
    struct parser *parser;
    struct sender client;
    struct sender server;
};

static inline void deliver(struct http2_talk *talk)
{
    parser_feed(talk->parser, FROM_CLIENT, sender_take(&talk->client));
    parser_feed(talk->parser, FROM_SERVER, sender_take(&talk->server));
}

static inline void expect_calls(struct http2_talk *talk, const char *summary)
{
    deliver(talk);
    assert_string_equal(parser_summary(talk->parser), summary);
}

static inline uint64_t limit_of(const struct http2_talk *talk, const char *name)
{
    return counters_limit(&talk->parser->counters, name);
}

static inline int http2_talk_set_up(void **state)
{
    struct http2_talk *talk = *state = calloc(1, sizeof *talk);

    talk->parser = parser_open(&HTTP2_PROTOCOL);
    sender_open(&talk->client);
    sender_open(&talk->server);
    sender_raw(&talk->client, HTTP2_PREFACE);
    sender_frame(&talk->client, NGHTTP2_SETTINGS, 0, 0, SLICE(""));
    sender_frame(&talk->server, NGHTTP2_SETTINGS, 0, 0, SLICE("\0\3\0\0\0\x64"));
    return 0;
}

static inline int http2_talk_tear_down(void **state)
{
    struct http2_talk *talk = *state;

    parser_free(talk->parser);
    sender_close(&talk->client);
    sender_close(&talk->server);
    free(talk);
    return 0;
}

#define HTTP2_TEST(test) cmocka_unit_test_setup_teardown(test, http2_talk_set_up, http2_talk_tear_down)

#endif
