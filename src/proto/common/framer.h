#ifndef TALKMAP_PROTO_COMMON_FRAMER_H
#define TALKMAP_PROTO_COMMON_FRAMER_H

#include "base/pool.h"

/* Cuts one direction into frames, each a header of a known size and a body of the length that the header states,
 * however the bytes are split and whatever gaps lie within a body. It copies only what spans segments.
 *
 * A parser takes a header, checks it, and begins the body. Then it takes the body piece by piece, or has the framer
 * gather its first bytes. Either way the frame ends with the body's last byte, even if that body is empty. */

#define FRAMER_MAX_HEADER 24

/* Starts zeroed, at the beginning of a frame. */
struct framer {
    struct buffer gathered; /* the body's first bytes, up to any gap */
    uint64_t start_ns;      /* of the frame's first byte */
    uint32_t length;        /* of the body */
    uint32_t position;      /* in the body */
    bool in_body;
    uint8_t header_length; /* of an unfinished header */
    char header[FRAMER_MAX_HEADER];
};

static inline bool framer_is_idle(const struct framer *framer)
{
    return !framer->in_body && !framer->header_length;
}

/* Takes bytes until `header` has `size` of them, and returns whether it has. It stays until the next frame begins. */
static inline bool framer_take_header(struct framer *framer, size_t size, struct slice *bytes, uint64_t time_ns)
{
    struct slice part = slice_head(*bytes, size - framer->header_length);

    if (!framer->header_length)
        framer->start_ns = time_ns;
    if (part.length == size) /* the usual case, in which the compiler knows the size */
        memcpy(framer->header, part.data, size);
    else if (part.length)
        memcpy(framer->header + framer->header_length, part.data, part.length);
    *bytes = slice_skip(*bytes, part.length);
    bool whole = framer->header_length + part.length == size;
    framer->header_length = whole ? 0 : (uint8_t)(framer->header_length + part.length);
    return whole;
}

static inline void framer_begin_body(struct framer *framer, uint32_t length)
{
    framer->in_body = true;
    framer->length = length;
    framer->position = 0;
    framer->gathered.length = 0;
}

static inline uint32_t framer_remaining(const struct framer *framer)
{
    return framer->length - framer->position;
}

/* Takes the next piece of the body. With its last, `in_body` becomes false. */
static inline struct slice framer_take_piece(struct framer *framer, struct slice *bytes)
{
    struct slice piece = slice_head(*bytes, framer_remaining(framer));

    *bytes = slice_skip(*bytes, piece.length);
    framer->position += (uint32_t)piece.length;
    framer->in_body = framer->position < framer->length;
    return piece;
}

/* Takes bytes up to the body's end, and returns whether that has come. `head` is then the body's beginning: at least
 * `wanted` bytes, unless a gap or a full pool cut it short. It lies in `bytes` or in `gathered`. */
bool framer_gather(struct framer *framer, struct pool *pool, size_t wanted, struct slice *bytes, struct slice *head);
/* The same, but it stops as soon as it has the head. The rest of the body is then taken in pieces. */
bool framer_gather_head(struct framer *framer, struct pool *pool, size_t wanted, struct slice *bytes,
                        struct slice *head);

/* Passes over lost bytes if they lie within the body. If they were its last, taking no bytes then ends the frame. */
bool framer_skip(struct framer *framer, uint64_t length);

/* Makes the next byte the first of a frame, and gives back all memory. */
void framer_reset(struct framer *framer, struct pool *pool);

#endif
