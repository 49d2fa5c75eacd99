#ifndef TALKMAP_TESTS_HTTP2_SENDER_H
#define TALKMAP_TESTS_HTTP2_SENDER_H

#include "proto/http2/frame.h"

#define END_STREAM NGHTTP2_FLAG_END_STREAM
#define END_HEADERS NGHTTP2_FLAG_END_HEADERS

/* Writes one direction of an HTTP/2 connection, compressing headers as nghttp2 does. */
struct sender {
    nghttp2_hd_deflater *deflater;
    char *bytes;
    size_t length;
    /* These shape the HEADERS and DATA frames that follow. */
    uint8_t padding;
    bool priority;
    size_t fragment; /* the most of a header block in one frame; 0 for no limit */
};

void sender_open(struct sender *sender);
void sender_close(struct sender *sender);

void sender_raw(struct sender *sender, struct slice bytes);
void sender_frame(struct sender *sender, uint8_t type, uint8_t flags, uint32_t stream, struct slice payload);
/* `fields` is `name=value|name=value`. `flags` is END_STREAM or 0. */
void sender_headers(struct sender *sender, uint32_t stream, uint8_t flags, const char *fields);
void sender_promise(struct sender *sender, uint32_t stream, uint8_t promised, const char *fields);
void sender_data(struct sender *sender, uint32_t stream, uint8_t flags, struct slice body);
void sender_reset(struct sender *sender, uint32_t stream, uint8_t code);

/* What was written since the last time. Valid until more is. */
struct slice sender_take(struct sender *sender);

#endif
