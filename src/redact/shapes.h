#ifndef TALKMAP_REDACT_SHAPES_H
#define TALKMAP_REDACT_SHAPES_H

#include "redact/value_span.h"

/* Finds the secrets that need no name: JWTs, `Bearer` and `Basic` credentials, PEM private keys, card numbers and
 * tokens with a well-known prefix. */

/* Starts zeroed but for `text`. */
struct shapes {
    struct slice text;
    size_t no_jwt_before;
};

/* The first secret that begins within `range`; it may end behind it. Empty if there is none. The work is linear in the
 * text as long as each range lies behind the last one, and behind the last result. */
struct span shapes_find(struct shapes *shapes, struct span range);

#endif
