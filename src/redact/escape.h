#ifndef TALKMAP_REDACT_ESCAPE_H
#define TALKMAP_REDACT_ESCAPE_H

#include "base/pool.h"

/* The ways in which one text is held inside another. */
enum escaping {
    ESCAPING_JSON,    /* the inside of a string, without its quotes */
    ESCAPING_PERCENT, /* a query or form value, where `+` is a space */
};

/* Both append to `output`, and return false if the pool refuses. A malformed escape is taken literally. */
bool escape_decode(enum escaping escaping, struct slice text, struct buffer *output, struct pool *pool);
bool escape_encode(enum escaping escaping, struct slice text, struct buffer *output, struct pool *pool);

#endif
