#include "proto/common/message.h"

#include "base/headers.h"
#include "base/macros.h"

/* A declared length is only a claim, so no more than this is reserved on its word. */
#define MAX_RESERVED_BODY (4 * KIB)

void kept_message_begin(struct kept_message *kept, const struct parse_context *context, enum direction from,
                        struct slice headers, uint64_t declared_size)
{
    size_t body_cap = from == FROM_CLIENT ? context->messages.request_body : context->messages.response_body;
    struct pool *pool = context->pool;

    kept->declared_size = declared_size;
    kept->body_cap = MIN(body_cap, SIZE_MAX / 2);
    /* A body without its headers could be neither decoded nor redacted. */
    kept->wants_body =
        buffer_reserve(&kept->bytes, pool, headers.length + MIN(MIN(declared_size, body_cap), MAX_RESERVED_BODY)) &&
        buffer_append(&kept->bytes, pool, headers);
    kept->headers_length = (uint32_t)kept->bytes.length;
}

static bool is_encoded(const struct kept_message *kept)
{
    struct slice headers = slice_head(buffer_slice(&kept->bytes), kept->headers_length);

    for (struct slice value; headers_next_named(&headers, SLICE("content-encoding"), &value);) {
        if (value.length && !slice_equals_folded(value, SLICE("identity")))
            return true;
    }
    return false;
}

void kept_message_append(struct kept_message *kept, struct pool *pool, struct slice body)
{
    if (!kept)
        return;
    kept->body_size += body.length;
    if (!kept->wants_body)
        return;
    if (kept->body_size > kept->body_cap && !kept->cap_final) {
        kept->cap_final = true;
        if (kept->body_cap && is_encoded(kept))
            kept->body_cap += MESSAGE_ENCODED_SLACK;
    }
    size_t room = kept->body_cap - (kept->bytes.length - kept->headers_length);
    kept->wants_body = buffer_append(&kept->bytes, pool, slice_head(body, room)) && body.length <= room;
}

void kept_message_skip(struct kept_message *kept, uint64_t length)
{
    if (!kept || !length)
        return;
    kept->body_size += length;
    kept->wants_body = false;
}

struct message kept_message_view(const struct kept_message *kept)
{
    if (!kept)
        return (struct message){.headers = SLICE(""), .body = SLICE(""), .truncated = true};
    struct slice bytes = buffer_slice(&kept->bytes);

    return (struct message){
        .headers = slice_head(bytes, kept->headers_length),
        .body = slice_skip(bytes, kept->headers_length),
        .notes = buffer_slice(&kept->notes),
        .body_size = MAX(kept->body_size, kept->declared_size),
        .truncated = !kept->ended || bytes.length - kept->headers_length < kept->body_size,
    };
}

void kept_message_release(struct kept_message *kept, struct pool *pool)
{
    if (!kept)
        return;
    if (kept->bytes.data)
        buffer_release(&kept->bytes, pool);
    if (kept->notes.data)
        buffer_release(&kept->notes, pool);
    *kept = (struct kept_message){0};
}

struct slice message_plain_body(const struct call *call, enum direction from, struct redactor *redactor,
                                struct buffer *output, struct pool *pool)
{
    (void)redactor;
    (void)output;
    (void)pool;
    return from == FROM_CLIENT ? call->request->body : call->response->body;
}
