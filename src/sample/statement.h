#ifndef TALKMAP_SAMPLE_STATEMENT_H
#define TALKMAP_SAMPLE_STATEMENT_H

#include "base/pool.h"
#include "talkmap/call.h"

/* Database requests and errors, whose secrets have a place but no key. */

/* `statement` is the body of the request of `call`, and may be cut off. Gives SQL without its literals, in `output`;
 * `REDACTED` for a Redis command that can carry a password, or if the pool refuses; else `statement` itself. */
struct slice statement_redact(const struct call *call, struct slice statement, struct buffer *output,
                              struct pool *pool);

/* The body of `reply`; for a SQL error, in `output` and without the values that it quotes. */
struct slice statement_redact_reply(const struct call *call, const struct message *reply, struct buffer *output,
                                    struct pool *pool);

#endif
