#ifndef TALKMAP_SLICE_H
#define TALKMAP_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

/* Borrowed bytes. They may hold NULs and need not end in one. `data` may be NULL when `length` is 0. */
struct slice {
    const char *data;
    size_t length;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* At most the first `length` bytes. */
static inline struct slice slice_head(struct slice bytes, size_t length)
{
    return (struct slice){bytes.data, length < bytes.length ? length : bytes.length};
}

/* What follows the first `length` bytes; empty if there are fewer. */
static inline struct slice slice_skip(struct slice bytes, size_t length)
{
    return length < bytes.length ? (struct slice){bytes.data + length, bytes.length - length} : (struct slice){"", 0};
}

static inline bool slice_starts_with(struct slice bytes, struct slice prefix)
{
    return bytes.length >= prefix.length && (!prefix.length || !memcmp(bytes.data, prefix.data, prefix.length));
}

static inline bool slice_equals(struct slice one, struct slice other)
{
    return one.length == other.length && slice_starts_with(one, other);
}

/* Ignores ASCII case. `text` holds no NUL. */
static inline bool slice_equals_folded(struct slice bytes, struct slice text)
{
    return bytes.length == text.length && (!text.length || !strncasecmp(bytes.data, text.data, text.length));
}

#endif
