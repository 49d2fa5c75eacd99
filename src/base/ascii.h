#ifndef TALKMAP_BASE_ASCII_H
#define TALKMAP_BASE_ASCII_H

#include "talkmap/slice.h"

/* Scanning of untrusted bytes, whatever the locale. Any offset is allowed, also one past the end. */

#define ASCII_SPACES " \t\r\n"
#define ASCII_DIGITS "0123456789"

/* NUL past the end. */
static inline char ascii_at(struct slice text, size_t at)
{
    if (at >= text.length)
        return '\0';
    return text.data[at];
}

static inline bool ascii_is_one_of(char byte, const char *set)
{
    while (*set && *set != byte)
        set++;
    return *set;
}

static inline bool ascii_is_upper(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

static inline bool ascii_is_lower(char byte)
{
    return byte >= 'a' && byte <= 'z';
}

static inline bool ascii_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool ascii_is_alphanumeric(char byte)
{
    return ascii_is_lower(byte) || ascii_is_upper(byte) || ascii_is_digit(byte);
}

/* The first offset from `at` whose byte is not in `set`, or the length. */
static inline size_t ascii_skip(struct slice text, size_t at, const char *set)
{
    while (at < text.length && ascii_is_one_of(text.data[at], set))
        at++;
    return at < text.length ? at : text.length;
}

/* The first offset from `at` whose byte is in `set`, or the length. */
static inline size_t ascii_find(struct slice text, size_t at, const char *set)
{
    while (at < text.length && !ascii_is_one_of(text.data[at], set))
        at++;
    return at < text.length ? at : text.length;
}

/* The first offset from `at` where `wanted` begins, or the length. */
static inline size_t ascii_search(struct slice text, size_t at, struct slice wanted)
{
    const char *found = at < text.length ? memmem(text.data + at, text.length - at, wanted.data, wanted.length) : NULL;
    return found ? (size_t)(found - text.data) : text.length;
}

static inline struct slice ascii_between(struct slice text, size_t start, size_t end)
{
    return slice_skip(slice_head(text, end), start);
}

/* Whether `wanted`, in any case, begins at `at`. */
static inline bool ascii_has_folded(struct slice text, size_t at, struct slice wanted)
{
    return slice_equals_folded(ascii_between(text, at, at + wanted.length), wanted);
}

/* The value of `count` hexadecimal digits, seven at most, or -1. */
static inline int ascii_hex(struct slice text, size_t at, size_t count)
{
    int value = 0;

    for (; count; count--, at++) {
        char digit = ascii_at(text, at);
        int lower = digit | 0x20;
        if (!ascii_is_digit(digit) && (lower < 'a' || lower > 'f'))
            return -1;
        value = value * 16 + (ascii_is_digit(digit) ? digit - '0' : lower - 'a' + 10);
    }
    return value;
}

#endif
