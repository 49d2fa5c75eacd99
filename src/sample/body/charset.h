#ifndef TALKMAP_SAMPLE_BODY_CHARSET_H
#define TALKMAP_SAMPLE_BODY_CHARSET_H

#include "base/pool.h"

/* The start of a body. */
struct excerpt {
    struct slice bytes;
    bool truncated; /* the body goes on after `bytes` */
};

/* Both functions count a NUL character as invalid, or an array of small integers would pass for text. */

/* Converts `body` from the charset that `content_type` declares to at most `cap` bytes of UTF-8, which lie in `output`.
 * Returns how many bytes it converted. That is 0, and `body` is unchanged, if no charset is declared, if iconv does not
 * know it, or if the body is not valid in it. */
size_t charset_convert(struct slice content_type, size_t cap, struct excerpt *body, struct buffer *output,
                       struct pool *pool);

/* If `body` is valid UTF-8 or `content_type` is a text type, cuts it between characters to at most `cap` bytes.
 * Otherwise returns false and changes nothing. */
bool charset_take_utf8(struct slice content_type, size_t cap, struct excerpt *body);

#endif
