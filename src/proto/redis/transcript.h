#ifndef TALKMAP_PROTO_REDIS_TRANSCRIPT_H
#define TALKMAP_PROTO_REDIS_TRANSCRIPT_H

#include "proto/common/message.h"
#include "proto/redis/resp.h"

/* Writes commands and replies as text for samples. */

#define TRANSCRIPT_HIDDEN SLICE("REDACTED")

/* Bytes that are not UTF-8 text become `\xNN`, so that one binary value doesn't turn a whole sample into base64. */
void transcript_add_text(struct kept_message *kept, struct pool *pool, struct slice text);

/* Gives `OK`, `(nil)`, `[a, b]` or `{key: value}`. `after_opening` is the writer's state, true at a message's start. */
void transcript_add_token(struct kept_message *kept, struct pool *pool, const struct resp_reader *reader,
                          const struct resp_token *token, bool *after_opening);

/* Replaces all behind the first `length` bytes. */
void transcript_hide(struct kept_message *kept, struct pool *pool, size_t length);
/* Hides what an error quotes of its command. */
void transcript_hide_quotation(struct kept_message *kept, struct pool *pool);

#endif
