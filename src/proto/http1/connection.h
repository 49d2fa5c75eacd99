#ifndef TALKMAP_PROTO_HTTP1_CONNECTION_H
#define TALKMAP_PROTO_HTTP1_CONNECTION_H

#include "proto/common/pairing.h"
#include "proto/http1/reader.h"

/* The parser's state, shared by its two halves: requests.c reads the client and responses.c the server. */

/* Methods that change how the response is framed. */
enum method_kind {
    METHOD_PLAIN,
    METHOD_HEAD,
    METHOD_CONNECT,
};

/* The exchange's name is the request's target, and its tag the final status. */
struct http1_exchange {
    struct exchange exchange;
    char version[START_LINE_VERSION_LENGTH];
    uint8_t version_length;
    uint8_t kind;
};

/* What became of a request's `Expect`, while no byte of its body has come. */
enum expectation {
    EXPECT_NOTHING,
    EXPECT_WAITING,
    EXPECT_REFUSED, /* the client may send the body all the same, or its next request */
};

struct request_side {
    struct reader reader;
    struct buffer undecided; /* bytes after EXPECT_REFUSED that could be either */
    uint64_t start_ns;       /* of the request being read */
    uint64_t last_ns;
    uint32_t start_segment;
    uint8_t expectation;
    bool queued;      /* the request being read went to the pairing before its head ended */
    bool guessing;    /* reading resumed here after a loss, and no head has borne that out yet */
    bool needs_turn;  /* the loss may have hidden a head, so text in its body could pass for a request */
    bool has_turn;    /* the server has sent something since the client last did */
    bool may_upgrade; /* the last request asks to leave HTTP, so other bytes may follow it */
};

struct response_side {
    struct reader reader;
    uint64_t last_ns;
    struct status_search search;
    uint32_t client_segment; /* the client's newest when the response being read began */
    uint8_t cause;           /* of the response being read */
    bool guessing;           /* it was found by searching, and its head has not ended */
    bool suspect;            /* in doubt: bytes came before it, or its body holds a status line */
    bool after_gap;          /* the server's last bytes were not seen */
};

struct http1_connection {
    struct request_side requests;
    struct response_side responses;
    struct pairing pairing;
    bool opaque;
    bool becomes_http2;
};

void requests_feed(struct http1_connection *connection, struct parse_context *context, struct slice bytes);
enum parse_result requests_gap(struct http1_connection *connection, struct parse_context *context, uint64_t length);
/* Queues a request whose head has begun and not ended, if enough of it has come. */
void requests_queue_partial(struct http1_connection *connection, struct parse_context *context);

void responses_feed(struct http1_connection *connection, struct parse_context *context, struct slice bytes);
enum parse_result responses_gap(struct http1_connection *connection, struct parse_context *context, uint64_t length);
/* Ends a response whose framing was lost: it is taken to last until the client speaks again. */
void responses_end_unframed(struct http1_connection *connection, struct parse_context *context);
void responses_close(struct http1_connection *connection, struct parse_context *context, enum close_reason reason);

#endif
