#ifndef TALKMAP_PROTO_HTTP2_FRAME_H
#define TALKMAP_PROTO_HTTP2_FRAME_H

#include <nghttp2/nghttp2.h>

#include "base/bytes.h"
#include "base/macros.h"
#include "talkmap/slice.h"

#define HTTP2_PREFACE SLICE(NGHTTP2_CLIENT_MAGIC)
#define HTTP2_FRAME_HEADER_SIZE 9
/* No frame is longer unless its receiver has allowed that. */
#define HTTP2_USUAL_FRAME_LENGTH ((uint32_t)16384)
/* Of a header block as sent, with its continuations. */
#define HTTP2_MAX_BLOCK (256 * KIB)

struct http2_frame {
    uint32_t length; /* of the payload */
    uint32_t stream; /* with the reserved bit, which a receiver ignores and no sender sets */
    uint8_t type;
    uint8_t flags;
};

static inline struct http2_frame http2_frame_read(const char header[HTTP2_FRAME_HEADER_SIZE])
{
    return (struct http2_frame){
        .length = read_big_32(header) >> 8,
        .stream = read_big_32(header + 5),
        .type = (uint8_t)header[3],
        .flags = (uint8_t)header[4],
    };
}

static inline bool http2_frame_begins_block(const struct http2_frame *frame)
{
    return frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_PUSH_PROMISE;
}

static inline bool http2_frame_is_padded(const struct http2_frame *frame)
{
    return frame->flags & NGHTTP2_FLAG_PADDED && (frame->type == NGHTTP2_DATA || http2_frame_begins_block(frame));
}

/* Where the body or the header block begins in the payload: behind the pad length, a priority or a promised id. */
static inline uint32_t http2_frame_content_start(const struct http2_frame *frame)
{
    uint32_t start = http2_frame_is_padded(frame);

    if (frame->type == NGHTTP2_HEADERS && frame->flags & NGHTTP2_FLAG_PRIORITY)
        return start + 5;
    return frame->type == NGHTTP2_PUSH_PROMISE ? start + 4 : start;
}

/* A receiver would accept it. That includes every frame of an unknown type. */
bool http2_frame_is_legal(const struct http2_frame *frame);
/* A real sender would send it. This is the test where the bytes may not be a frame at all. */
bool http2_frame_is_credible(const struct http2_frame *frame);

#endif
