#ifndef TALKMAP_REDACT_REDACT_H
#define TALKMAP_REDACT_REDACT_H

#include "base/pool.h"

#define REDACTED SLICE("REDACTED")

/* How many layers of JSON strings and percent-encoding are opened. What lies deeper is replaced unread, and counts as
 * the limit `redaction_depth`. */
#define REDACT_MAX_DEPTH 8

enum redact_kind {
    REDACT_BODY,
    REDACT_FIELD, /* a URI or a header's value, where `auth:8080` is a host and not a key */
};

/* Replaces the secrets that are known by their name or their shape. It goes by the bytes, never by a content type. */
struct redactor;

/* `added_names` ends with NULL. NULL if memory ran out. `pool` and `counters` outlive it. */
struct redactor *redactor_create(const char *const *added_names, struct pool *pool, struct counters *counters);
/* Accepts NULL. */
void redactor_destroy(struct redactor *redactor);

bool redactor_is_secret(const struct redactor *redactor, struct slice name);

/* Takes any bytes, whole or cut off, in linear time. Valid JSON stays valid, unless it is one bare card number, and so
 * does UTF-8. The result is `text` itself if that holds no secret, `REDACTED` if memory ran out, and else borrowed
 * until the next call. */
struct slice redactor_apply(struct redactor *redactor, enum redact_kind kind, struct slice text);

#endif
