#ifndef TALKMAP_PROTO_SQL_REDACT_H
#define TALKMAP_PROTO_SQL_REDACT_H

#include "base/pool.h"
#include "proto/sql/token.h"
#include "talkmap/protocol.h"

/* The `redact` of a SQL protocol: takes the literals out of a statement, and the values that an error echoes. */
struct slice sql_redact(const struct call *call, enum direction from, enum sql_dialect dialect, struct buffer *output,
                        struct pool *pool);

#endif
