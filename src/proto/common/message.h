#ifndef TALKMAP_PROTO_COMMON_MESSAGE_H
#define TALKMAP_PROTO_COMMON_MESSAGE_H

#include "base/pool.h"
#include "talkmap/protocol.h"

/* A copy of a message for the sampler, in pool memory. Starts zeroed, and until `kept_message_begin` copies nothing.
 * Where the pool refuses, the message is truncated. */
struct kept_message {
    struct buffer bytes; /* the headers, then the body */
    uint64_t body_size;  /* so far */
    uint64_t declared_size;
    size_t body_cap;
    uint32_t headers_length;
    bool wants_body; /* no byte of the body has been left out yet */
    bool cap_final;  /* the headers were searched for a content encoding */
    bool ended;
};

/* `body_cap` grows by MESSAGE_ENCODED_SLACK if `headers` name a content encoding.
 * `declared_size` is the body's length where it is known beforehand, else 0. */
void kept_message_begin(struct kept_message *kept, struct pool *pool, struct slice headers, size_t body_cap,
                        uint64_t declared_size);
void kept_message_append(struct kept_message *kept, struct pool *pool, struct slice body);
/* Notes body bytes that were not seen. Nothing behind them is kept. */
void kept_message_skip(struct kept_message *kept, uint64_t length);

/* A message that never ends is truncated. */
static inline void kept_message_end(struct kept_message *kept)
{
    kept->ended = true;
}

/* Valid until `kept` changes. */
struct message kept_message_view(const struct kept_message *kept);
void kept_message_release(struct kept_message *kept, struct pool *pool);

/* Finds the next header called `name`, in any case, and moves `headers` past it. `value` has no blanks around it,
 * and includes its continuation lines. */
bool message_next_header(struct slice *headers, struct slice name, struct slice *value);
bool message_has_header(struct slice headers, struct slice name);

/* The `redact` of a protocol in which no place marks a secret: the body as it is. */
struct slice message_plain_body(const struct call *call, enum direction from, struct buffer *output, struct pool *pool);

#endif
