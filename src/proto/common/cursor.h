#ifndef TALKMAP_PROTO_COMMON_CURSOR_H
#define TALKMAP_PROTO_COMMON_CURSOR_H

#include <stdint.h>

#include "talkmap/slice.h"

/* Reads the fields of a message that may be cut off. Past its end, each is short or empty. */
struct cursor {
    struct slice rest;
    bool ran_out;
};

static inline struct slice cursor_take(struct cursor *cursor, size_t length)
{
    struct slice taken = slice_head(cursor->rest, length);

    cursor->ran_out |= taken.length < length;
    cursor->rest = slice_skip(cursor->rest, length);
    return taken;
}

/* In network order. */
static inline uint64_t cursor_take_number(struct cursor *cursor, size_t size)
{
    struct slice bytes = cursor_take(cursor, size);
    uint64_t number = 0;

    for (size_t index = 0; index < bytes.length; index++)
        number = number << 8 | (uint8_t)bytes.data[index];
    return number;
}

/* Bytes behind their length. */
static inline struct slice cursor_take_vector(struct cursor *cursor, size_t length_size)
{
    return cursor_take(cursor, cursor_take_number(cursor, length_size));
}

#endif
