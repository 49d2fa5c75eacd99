#include "proto/http2/frame.h"

#define SETTING_SIZE 6
#define MAX_CREDIBLE_SETTINGS 16

bool http2_frame_is_legal(const struct http2_frame *frame)
{
    bool on_stream = frame->stream & INT32_MAX;

    switch (frame->type) {
    case NGHTTP2_DATA:
    case NGHTTP2_HEADERS:
    case NGHTTP2_PUSH_PROMISE:
    case NGHTTP2_CONTINUATION:
        return on_stream && frame->length >= http2_frame_content_start(frame);
    case NGHTTP2_PRIORITY:
        return on_stream;
    case NGHTTP2_RST_STREAM:
        return on_stream && frame->length == 4;
    case NGHTTP2_SETTINGS:
        return !on_stream && (frame->flags & NGHTTP2_FLAG_ACK ? !frame->length : frame->length % SETTING_SIZE == 0);
    case NGHTTP2_PING:
        return !on_stream && frame->length == 8;
    case NGHTTP2_GOAWAY:
        return !on_stream && frame->length >= 8;
    case NGHTTP2_WINDOW_UPDATE:
        return frame->length == 4;
    default:
        return true;
    }
}

bool http2_frame_is_credible(const struct http2_frame *frame)
{
    static const struct {
        uint32_t longest;
        uint8_t flags;
    } TYPES[] = {
        [NGHTTP2_DATA] = {UINT32_MAX, NGHTTP2_FLAG_END_STREAM | NGHTTP2_FLAG_PADDED},
        [NGHTTP2_HEADERS] = {HTTP2_MAX_BLOCK, NGHTTP2_FLAG_END_STREAM | NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_PADDED |
                                                  NGHTTP2_FLAG_PRIORITY},
        [NGHTTP2_PRIORITY] = {5, 0},
        [NGHTTP2_RST_STREAM] = {4, 0},
        [NGHTTP2_SETTINGS] = {MAX_CREDIBLE_SETTINGS * SETTING_SIZE, NGHTTP2_FLAG_ACK},
        [NGHTTP2_PUSH_PROMISE] = {HTTP2_USUAL_FRAME_LENGTH, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_PADDED},
        [NGHTTP2_PING] = {8, NGHTTP2_FLAG_ACK},
        [NGHTTP2_GOAWAY] = {KIB, 0},
        [NGHTTP2_WINDOW_UPDATE] = {4, 0},
        /* Some senders repeat END_STREAM here, where it means nothing. */
        [NGHTTP2_CONTINUATION] = {HTTP2_MAX_BLOCK, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM},
        [NGHTTP2_ALTSVC] = {KIB, 0},
        [NGHTTP2_ORIGIN] = {HTTP2_USUAL_FRAME_LENGTH, 0},
        [NGHTTP2_PRIORITY_UPDATE] = {KIB, 0},
    };

    if (frame->type >= ARRAY_LENGTH(TYPES) || !TYPES[frame->type].longest)
        return false;
    return frame->length <= TYPES[frame->type].longest && !(frame->flags & ~TYPES[frame->type].flags) &&
           frame->stream <= INT32_MAX && (frame->type != NGHTTP2_PRIORITY || frame->length == 5) &&
           http2_frame_is_legal(frame);
}
