#ifndef TALKMAP_PROTO_REDIS_TRANSCRIPT_H
#define TALKMAP_PROTO_REDIS_TRANSCRIPT_H

#include "proto/common/message.h"
#include "proto/redis/resp.h"

/* Writes commands and replies as text for samples. */

#define TRANSCRIPT_HIDDEN SLICE("REDACTED")

/* Text can't tell a separator from a value's own bytes, so a message's notes list its words or elements. Those of an
 * EXEC have instead the commands that it runs, each ended by a NUL, and empty if it was not kept whole. */
struct transcript_element {
    uint32_t start; /* in the body */
    uint32_t end;
    uint8_t depth;
    char type; /* as in a token */
};

static inline size_t transcript_count(const struct message *message)
{
    return message->notes.length / sizeof(struct transcript_element);
}

static inline struct transcript_element transcript_element(const struct message *message, size_t index)
{
    struct transcript_element element;

    memcpy(&element, message->notes.data + index * sizeof element, sizeof element);
    return element;
}

static inline struct slice transcript_text(const struct message *message, struct transcript_element element)
{
    return slice_skip(slice_head(message->body, element.end), element.start);
}

/* The text that is added from now on is this element's. */
void transcript_begin_element(struct kept_message *kept, struct pool *pool, uint8_t depth, char type);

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
