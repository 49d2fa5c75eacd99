#ifndef TALKMAP_REDACT_SIBLINGS_H
#define TALKMAP_REDACT_SIBLINGS_H

#include "base/pool.h"
#include "redact/secret_names.h"

/* Finds the values that are secret because of a neighbour, before or behind them: `{"value": "x", "name": "token"}`,
 * `["token", "x"]`, `<param name="token">x</param>`, and a `code` that is OAuth's. */

/* Fills `marks` in linear time. It marks the last byte of such a value's key, the first of a list's item, or the `>`
 * of an element's start tag. False if the pool refuses. */
bool siblings_mark(struct slice text, const struct secret_names *names, struct buffer *marks, struct pool *pool);

static inline bool siblings_is_marked(const struct buffer *marks, size_t at)
{
    return at / 8 < marks->length && (unsigned char)marks->data[at / 8] >> at % 8 & 1;
}

#endif
