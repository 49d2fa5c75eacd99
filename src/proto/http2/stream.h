#ifndef TALKMAP_PROTO_HTTP2_STREAM_H
#define TALKMAP_PROTO_HTTP2_STREAM_H

#include "proto/common/message.h"
#include "proto/http2/fields.h"

#define GRPC_PREFIX_SIZE 5

/* A request and what has come of its response, in one block of the pool. */
struct http2_stream {
    uint64_t start_ns;
    uint64_t last_ns;          /* the newest byte of the request, and once it is answered, of the response */
    struct kept_message *kept; /* one for each direction; NULL if no messages are kept */
    uint64_t request_size;
    uint64_t losses; /* for the table of streams */
    uint16_t target_length;
    uint16_t status; /* 0 if unknown */
    int16_t grpc_status;
    uint8_t method_length;
    uint8_t content;
    char request_start[GRPC_PREFIX_SIZE];
    bool answered;
    bool type_missed;     /* the request may have stated a content type that could not be decoded */
    bool ended_by_fields; /* the response ended with a header block, as gRPC's do */
    bool ending_missed;   /* that block, or part of it, could not be read */
    char text[];          /* the method, then the target */
};

/* NULL if the pool refuses. */
struct http2_stream *http2_stream_create(struct parse_context *context, const struct http2_fields *request,
                                         uint64_t start_ns, bool ends);
void http2_stream_destroy(struct http2_stream *stream, struct pool *pool);

/* Takes any later header block. `ends` says that its sender has no more for this stream. */
void http2_stream_take_fields(struct http2_stream *stream, struct parse_context *context, enum direction from,
                              const struct http2_fields *fields, bool ends);
/* Takes a piece of a body, and behind it `missed` bytes that were not seen. */
void http2_stream_take_body(struct http2_stream *stream, struct parse_context *context, enum direction from,
                            struct slice body, uint64_t missed, bool ends);
/* Notes that the server reset it with this error code. */
void http2_stream_take_reset(struct http2_stream *stream, const struct parse_context *context, uint32_t code);

/* Emits it, as unanswered unless its response began. */
void http2_stream_emit(const struct http2_stream *stream, struct parse_context *context);

#endif
