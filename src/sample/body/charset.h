#ifndef TALKMAP_SAMPLE_BODY_CHARSET_H
#define TALKMAP_SAMPLE_BODY_CHARSET_H

#include "base/pool.h"

/* The start of a body. */
struct excerpt {
    struct slice bytes;
    bool truncated; /* the body goes on after `bytes` */
};

/* Converts bodies to UTF-8. */
struct charset;

/* NULL if memory ran out. `pool` outlives it. */
struct charset *charset_create(struct pool *pool);
/* Accepts NULL. */
void charset_destroy(struct charset *charset);

/* If `body` is text, makes it at most `cap` bytes of UTF-8 that end between characters; they may be borrowed from
 * `charset` until the next call. Otherwise returns false and changes nothing. */
bool charset_decode(struct charset *charset, struct slice content_type, size_t cap, struct excerpt *body);

/* Whether `bytes` are printable UTF-8. Their last character may be cut. */
bool charset_is_plain_text(struct slice bytes);

#endif
