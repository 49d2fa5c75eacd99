#ifndef TALKMAP_PROTO_REDIS_SECRETS_H
#define TALKMAP_PROTO_REDIS_SECRETS_H

#include "talkmap/protocol.h"

/* The `redact` of Redis: hides the values of keys and fields with secret names, in commands and in replies. */
struct slice redis_redact(const struct call *call, enum direction from, struct redactor *redactor,
                          struct buffer *output, struct pool *pool);

#endif
