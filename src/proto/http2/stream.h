#ifndef TALKMAP_PROTO_HTTP2_STREAM_H
#define TALKMAP_PROTO_HTTP2_STREAM_H

#include "proto/common/pairing.h"
#include "proto/http2/fields.h"

#define GRPC_PREFIX_SIZE 5

/* The exchange's name is the request's target. */
struct http2_stream {
    struct exchange exchange;
    uint64_t request_size;
    uint16_t status; /* 0 if unknown */
    int16_t grpc_status;
    uint8_t content;
    char request_start[GRPC_PREFIX_SIZE];
    bool type_missed;     /* the request may have stated a content type that could not be decoded */
    bool ended;           /* the response's end was seen */
    bool ended_by_fields; /* the response ended with a header block, as gRPC's do */
    bool ending_missed;   /* that block, or part of it, could not be read */
};

/* Adds the stream to the pairing. NULL if there is no room. */
struct http2_stream *http2_stream_open(struct pairing *pairing, struct parse_context *context, uint32_t id,
                                       const struct http2_fields *request, uint64_t start_ns, bool ends);

/* Takes any later header block. `ends` says that its sender has no more for this stream. */
void http2_stream_take_fields(struct http2_stream *stream, struct parse_context *context, enum direction from,
                              const struct http2_fields *fields, bool ends);
/* Takes a piece of a body, and behind it `missed` bytes that were not seen. */
void http2_stream_take_body(struct http2_stream *stream, struct parse_context *context, enum direction from,
                            struct slice body, uint64_t missed, bool ends);
/* Notes that the server reset it with this error code. */
void http2_stream_take_reset(struct http2_stream *stream, const struct parse_context *context, uint32_t code);

/* The `describe` of `struct pairing_rules`. */
void http2_stream_describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                           struct call_storage *storage);

#endif
