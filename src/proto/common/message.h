#ifndef TALKMAP_PROTO_COMMON_MESSAGE_H
#define TALKMAP_PROTO_COMMON_MESSAGE_H

#include "base/pool.h"
#include "talkmap/protocol.h"

/* A copy of a message for the sampler, in pool memory. Starts zeroed, and until `kept_message_begin` copies nothing.
 * Where the pool refuses, the message is truncated. All functions but `kept_message_begin` accept NULL. */
struct kept_message {
    struct buffer bytes; /* the headers, then the body */
    struct buffer notes;
    uint64_t body_size; /* so far */
    uint64_t declared_size;
    size_t body_cap;
    uint32_t headers_length;
    bool wants_body; /* no byte of the body has been left out yet */
    bool cap_final;  /* the headers were searched for a content encoding */
    bool ended;
};

/* The body is kept up to the context's limit for that direction, and MESSAGE_ENCODED_SLACK further if `headers` name a
 * content encoding. `declared_size` is the body's length where it is known beforehand, else 0. */
void kept_message_begin(struct kept_message *kept, const struct parse_context *context, enum direction from,
                        struct slice headers, uint64_t declared_size);
void kept_message_append(struct kept_message *kept, struct pool *pool, struct slice body);
/* Notes body bytes that were not seen. Nothing behind them is kept. */
void kept_message_skip(struct kept_message *kept, uint64_t length);

/* A message that never ends is truncated. */
static inline void kept_message_end(struct kept_message *kept)
{
    if (kept)
        kept->ended = true;
}

/* Valid until `kept` changes. */
struct message kept_message_view(const struct kept_message *kept);
/* Leaves it zeroed. */
void kept_message_release(struct kept_message *kept, struct pool *pool);

/* The `redact` of a protocol in which no place marks a secret: the body as it is. */
struct slice message_plain_body(const struct call *call, enum direction from, struct redactor *redactor,
                                struct buffer *output, struct pool *pool);

#endif
