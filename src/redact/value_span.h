#ifndef TALKMAP_REDACT_VALUE_SPAN_H
#define TALKMAP_REDACT_VALUE_SPAN_H

#include "base/ascii.h"

/* Finds how far the value of a key reaches, in JSON, forms, YAML, markup and log lines. Where that is in doubt it
 * errs on the long side. The work is proportional to the distance from the key to the value's end. */

struct span {
    size_t start;
    size_t end;
};

/* What stands between a key and its value. */
struct separator {
    char sign;          /* `=` or `:`; NUL if the word is no key */
    struct slice quote; /* the one that closes the key, with its backslashes; empty for a bare key */
    size_t end;
};

struct value_span {
    struct span span; /* without its quotes */
    bool quoted;
    size_t next; /* where scanning goes on */
};

/* `key_end` is the offset after the key's last letter. */
struct separator value_span_separator(struct slice text, size_t key_end);

/* `markup`: the text is HTML or XML, where a quote or an angle bracket ends a bare value. */
struct value_span value_span_find(struct slice text, size_t key_start, struct separator separator, bool markup);

/* The string whose opening quote, with any backslashes that escape it, begins at `at`. It may be cut off. */
struct value_span value_span_string(struct slice text, size_t at);

/* Whether `byte` can be part of a key that has no quotes. */
static inline bool value_span_is_key_byte(char byte)
{
    return ascii_is_alphanumeric(byte) || byte & 0x80 || byte == '_' || byte == '-' || byte == '.' || byte == '%' ||
           byte == '+' || byte == '[' || byte == ']';
}

/* The first offset from `at` whose byte cannot. */
size_t value_span_word_end(struct slice text, size_t at);

#endif
