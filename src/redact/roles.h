#ifndef TALKMAP_REDACT_ROLES_H
#define TALKMAP_REDACT_ROLES_H

#include "talkmap/slice.h"

/* What a key, attribute or element says of its siblings. */
enum role_kind {
    ROLE_NONE,
    ROLE_NAME,   /* its value names theirs */
    ROLE_HINT,   /* it may, as `type` does */
    ROLE_VALUE,  /* it holds what they name */
    ROLE_SCALAR, /* the same, unless it holds an object or a list */
    ROLE_CODE,   /* an error's, or OAuth's */
    ROLE_GRANT,  /* a `code` beside it is OAuth's */
    ROLE_OAUTH,  /* it may be */
};

struct role {
    enum role_kind kind;
    unsigned index; /* below 64, and the same for keys that end in the same word */
};

/* Most go by the key's last word, so `rejectedValue` and `fields[0][value]` are as `value`. */
struct role role_of(struct slice key);

#endif
