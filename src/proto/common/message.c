#include "proto/common/message.h"

#include "base/macros.h"

/* A declared length is only a claim, so no more than this is reserved on its word. */
#define MAX_RESERVED_BODY (4 * KIB)

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static struct slice trim(struct slice text)
{
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    while (text.length && is_blank(text.data[0]))
        text = slice_skip(text, 1);
    return text;
}

/* The length of the first line with its continuations. */
static size_t field_length(struct slice headers)
{
    size_t length = 0;

    do {
        const char *newline = memchr(headers.data + length, '\n', headers.length - length);
        length = newline ? (size_t)(newline - headers.data) + 1 : headers.length;
    } while (length < headers.length && (headers.data[length] == ' ' || headers.data[length] == '\t'));
    return length;
}

bool message_next_header(struct slice *headers, struct slice name, struct slice *value)
{
    while (headers->length) {
        struct slice field = slice_head(*headers, field_length(*headers));

        *headers = slice_skip(*headers, field.length);
        if (!slice_equals_folded(slice_head(field, name.length), name))
            continue;
        field = trim(slice_skip(field, name.length));
        if (slice_starts_with(field, SLICE(":"))) {
            *value = trim(slice_skip(field, 1));
            return true;
        }
    }
    return false;
}

bool message_has_header(struct slice headers, struct slice name)
{
    struct slice value;

    return message_next_header(&headers, name, &value);
}

void kept_message_begin(struct kept_message *kept, struct pool *pool, struct slice headers, size_t body_cap,
                        uint64_t declared_size)
{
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
    struct slice value;

    while (message_next_header(&headers, SLICE("content-encoding"), &value)) {
        if (value.length && !slice_equals_folded(value, SLICE("identity")))
            return true;
    }
    return false;
}

void kept_message_append(struct kept_message *kept, struct pool *pool, struct slice body)
{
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
    kept->body_size += length;
    if (length)
        kept->wants_body = false;
}

struct message kept_message_view(const struct kept_message *kept)
{
    struct slice bytes = buffer_slice(&kept->bytes);

    return (struct message){
        .headers = slice_head(bytes, kept->headers_length),
        .body = slice_skip(bytes, kept->headers_length),
        .body_size = MAX(kept->body_size, kept->declared_size),
        .truncated = !kept->ended || bytes.length - kept->headers_length < kept->body_size,
    };
}

void kept_message_release(struct kept_message *kept, struct pool *pool)
{
    if (kept->bytes.data)
        buffer_release(&kept->bytes, pool);
    kept->headers_length = 0;
    kept->wants_body = false;
}

struct slice message_plain_body(const struct call *call, enum direction from, struct buffer *output, struct pool *pool)
{
    (void)output;
    (void)pool;
    return from == FROM_CLIENT ? call->request->body : call->response->body;
}
