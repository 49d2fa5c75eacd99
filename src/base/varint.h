#ifndef TALKMAP_BASE_VARINT_H
#define TALKMAP_BASE_VARINT_H

#include <stdint.h>

#include "talkmap/slice.h"

/* What the stored forms are made of. A number is a varint: 7 bits to a byte, the lowest first, with the top bit set in
 * all bytes but the last. A slice is its length and then its bytes. */

/* Starts zeroed, and the caller frees `data`. Once memory has run out, `failed` is set and nothing more is added. */
struct encoding {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

static inline struct slice encoding_slice(const struct encoding *encoding)
{
    return (struct slice){encoding->data ? encoding->data : "", encoding->length};
}

void encode_number(struct encoding *out, uint64_t number);
/* The bytes alone, with no length. */
void encode_bytes(struct encoding *out, struct slice bytes);
void encode_slice(struct encoding *out, struct slice bytes);
/* As a slice, with no NUL. */
void encode_text(struct encoding *out, const char *text);

/* Reads any bytes safely. After a failure none are left, so every number reads as 0 and every slice as empty, and the
 * caller checks `failed` once, at the end. */
struct decoding {
    struct slice rest;
    bool failed;
};

/* For a value that the caller can't accept. Returns 0. */
uint64_t decode_fail(struct decoding *in);
uint64_t decode_number(struct decoding *in);
uint64_t decode_at_most(struct decoding *in, uint64_t most);
/* A count of things that take a byte or more each, so it also fails if fewer bytes are left. */
size_t decode_count(struct decoding *in, size_t most);
/* Points into the input. */
struct slice decode_slice(struct decoding *in, size_t most);
/* Copies a slice and fills the rest of `text` with NULs. Fails if that leaves room for none. */
void decode_text(struct decoding *in, char *text, size_t size);

#endif
