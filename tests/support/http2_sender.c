#include "support/http2_sender.h"

#include <stdlib.h>

#define MAX_FIELDS 64

void sender_open(struct sender *sender)
{
    *sender = (struct sender){0};
    if (nghttp2_hd_deflate_new(&sender->deflater, MIB) != 0)
        abort();
}

void sender_close(struct sender *sender)
{
    nghttp2_hd_deflate_del(sender->deflater);
    free(sender->bytes);
}

void sender_raw(struct sender *sender, struct slice bytes)
{
    if (!bytes.length)
        return;
    char *grown = realloc(sender->bytes, sender->length + bytes.length);
    if (!grown)
        abort();
    memcpy(grown + sender->length, bytes.data, bytes.length);
    sender->bytes = grown;
    sender->length += bytes.length;
}

static void write_header(struct sender *sender, size_t length, uint8_t type, uint8_t flags, uint32_t stream)
{
    const uint8_t header[] = {length >> 16, length >> 8,  length,      type,  flags,
                              stream >> 24, stream >> 16, stream >> 8, stream};

    sender_raw(sender, (struct slice){(const char *)header, sizeof header});
}

void sender_frame(struct sender *sender, uint8_t type, uint8_t flags, uint32_t stream, struct slice payload)
{
    write_header(sender, payload.length, type, flags, stream);
    sender_raw(sender, payload);
}

static void write_padded(struct sender *sender, uint8_t type, uint8_t flags, uint32_t stream, struct slice prefix,
                         struct slice content)
{
    static const char ZEROS[UINT8_MAX];
    size_t padded = sender->padding > 0;

    write_header(sender, padded + prefix.length + content.length + sender->padding, type,
                 flags | (padded ? NGHTTP2_FLAG_PADDED : 0), stream);
    sender_raw(sender, (struct slice){(const char *)&sender->padding, padded});
    sender_raw(sender, prefix);
    sender_raw(sender, content);
    sender_raw(sender, (struct slice){ZEROS, sender->padding});
}

static void write_block(struct sender *sender, uint8_t type, uint8_t flags, uint32_t stream, struct slice prefix,
                        const char *fields)
{
    nghttp2_nv pairs[MAX_FIELDS];
    size_t count = 0;

    for (const char *at = fields; *at; count++) {
        size_t name = strcspn(at, "=");
        size_t value = strcspn(at + name + 1, "|");

        pairs[count] = (nghttp2_nv){(uint8_t *)at, (uint8_t *)at + name + 1, name, value, 0};
        at += name + 1 + value;
        at += *at == '|';
    }
    size_t bound = nghttp2_hd_deflate_bound(sender->deflater, pairs, count);
    uint8_t *bytes = malloc(bound);
    ssize_t length = nghttp2_hd_deflate_hd(sender->deflater, bytes, bound, pairs, count);
    if (length < 0)
        abort();

    struct slice block = {(const char *)bytes, (size_t)length};
    size_t most = sender->fragment ? sender->fragment : block.length;
    write_padded(sender, type, flags | (block.length <= most ? END_HEADERS : 0), stream, prefix,
                 slice_head(block, most));
    while ((block = slice_skip(block, most)).length)
        sender_frame(sender, NGHTTP2_CONTINUATION, block.length <= most ? END_HEADERS : 0, stream,
                     slice_head(block, most));
    free(bytes);
}

void sender_headers(struct sender *sender, uint32_t stream, uint8_t flags, const char *fields)
{
    write_block(sender, NGHTTP2_HEADERS, flags | (sender->priority ? NGHTTP2_FLAG_PRIORITY : 0), stream,
                sender->priority ? SLICE("\x80\0\0\0\xff") : SLICE(""), fields);
}

void sender_promise(struct sender *sender, uint32_t stream, uint8_t promised, const char *fields)
{
    write_block(sender, NGHTTP2_PUSH_PROMISE, 0, stream, (struct slice){(char[]){0, 0, 0, (char)promised}, 4}, fields);
}

void sender_data(struct sender *sender, uint32_t stream, uint8_t flags, struct slice body)
{
    write_padded(sender, NGHTTP2_DATA, flags, stream, SLICE(""), body);
}

void sender_reset(struct sender *sender, uint32_t stream, uint8_t code)
{
    sender_frame(sender, NGHTTP2_RST_STREAM, 0, stream, (struct slice){(char[]){0, 0, 0, (char)code}, 4});
}

struct slice sender_take(struct sender *sender)
{
    struct slice written = {sender->bytes, sender->length};

    sender->length = 0;
    return written;
}
