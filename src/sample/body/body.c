#include "sample/body/body.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/headers.h"
#include "base/macros.h"
#include "sample/body/charset.h"
#include "sample/body/decompress.h"

#define LONGEST_BYTE_ORDER_MARK 4
#define UTF_32_ALLOWANCE (64 * KIB)

struct body_decoder {
    struct redactor *redactor;
    struct pool *pool;
    struct counters *counters;
    struct decompressor *decompressor;
    struct buffer stages[2]; /* each coding reads one and fills the other */
    struct buffer converted;
    struct buffer narrowed;
};

/* In the order in which the sender applied them. */
struct codings {
    enum coding list[BODY_MAX_CODINGS];
    size_t count; /* may be more than the list holds */
};

struct body_decoder *body_decoder_create(struct redactor *redactor, struct pool *pool, struct counters *counters)
{
    struct body_decoder *decoder = malloc(sizeof *decoder);

    if (!decoder)
        return NULL;
    *decoder = (struct body_decoder){
        .redactor = redactor, .pool = pool, .counters = counters, .decompressor = decompressor_create(pool, counters)};
    if (decoder->decompressor)
        return decoder;
    body_decoder_destroy(decoder);
    return NULL;
}

void body_decoder_destroy(struct body_decoder *decoder)
{
    if (!decoder)
        return;
    decompressor_destroy(decoder->decompressor);
    buffer_release(&decoder->stages[0], decoder->pool);
    buffer_release(&decoder->stages[1], decoder->pool);
    buffer_release(&decoder->converted, decoder->pool);
    buffer_release(&decoder->narrowed, decoder->pool);
    free(decoder);
}

/* UTF-16 takes two bytes for a letter. UTF-32 takes four, but is too rare to double a large buffer for. */
size_t body_bytes_needed(size_t cap)
{
    return 2 * cap + 2 * MIN(cap, UTF_32_ALLOWANCE) + LONGEST_BYTE_ORDER_MARK;
}

/* Other words, such as `identity`, `chunked` or a stray `UTF-8`, change nothing. */
static void add_codings(struct codings *codings, struct slice lines, struct slice header_name)
{
    static const struct {
        const char *name;
        enum coding coding;
    } known[] = {{"gzip", CODING_GZIP},
                 {"x-gzip", CODING_GZIP},
                 {"deflate", CODING_DEFLATE},
                 {"br", CODING_BROTLI},
                 {"zstd", CODING_ZSTD}};

    for (struct sample_header header; headers_next(&lines, &header);) {
        while (header.value.length && slice_equals_folded(header.name, header_name)) {
            struct slice item = headers_next_item(&header.value, ',');
            for (size_t index = 0; index < ARRAY_LENGTH(known); index++) {
                if (slice_equals_folded(item, slice_of(known[index].name)) && codings->count++ < BODY_MAX_CODINGS)
                    codings->list[codings->count - 1] = known[index].coding;
            }
        }
    }
}

/* Some servers declare a coding and send plain text. Under four bytes, a compressed stream can look so by chance. */
static bool is_plain_text(struct slice bytes)
{
    for (size_t at = 0; at < bytes.length; at++) {
        if ((unsigned char)bytes.data[at] < ' ' && !ascii_is_one_of(bytes.data[at], "\t\n\r\f\a\b\x1b"))
            return false;
    }
    return bytes.length >= 4 && charset_take_utf8(SLICE(""), bytes.length, &(struct excerpt){bytes, true});
}

/* Redaction can't see into compressed bytes, but a reader could unpack them. So with redaction on, they are shown as
 * sent only if they decompress to nothing. */
static struct excerpt decompress(struct body_decoder *decoder, const struct message *message, size_t needed)
{
    struct excerpt body = {message->body, message->truncated};
    struct codings codings = {0};

    add_codings(&codings, message->headers, SLICE("content-encoding"));
    add_codings(&codings, message->headers, SLICE("transfer-encoding"));
    if (codings.count > BODY_MAX_CODINGS && body.bytes.length) {
        counters_hit_limit(decoder->counters, LIMIT_SAMPLE_DECOMPRESSION, 1);
        return decoder->redactor ? (struct excerpt){SLICE(""), true} : body;
    }
    for (size_t left = codings.count; left && body.bytes.length && !is_plain_text(body.bytes); left--) {
        struct buffer *output = &decoder->stages[left % 2];
        enum decompress_result result = decompressor_run(decoder->decompressor, codings.list[left - 1], body.bytes,
                                                         output, needed + (left - 1) * MESSAGE_ENCODED_SLACK);
        if (result >= DECOMPRESS_BROKEN && !decoder->redactor)
            break;
        /* A whole body that gave no output and wants more input is not compressed at all. That doesn't follow for
         * zstd, which gives nothing of an incomplete block. */
        bool never_began = result == DECOMPRESS_PART && !body.truncated && codings.list[left - 1] != CODING_ZSTD;
        if (!output->length && (result == DECOMPRESS_BROKEN || never_began))
            break;
        body = (struct excerpt){buffer_slice(output), body.truncated || result != DECOMPRESS_WHOLE};
    }
    return body;
}

/* UTF-16 and UTF-32 that were not converted have NULs between the letters of their keys. If a secret shows without the
 * NULs and the byte order mark, the body is given without them. */
static struct slice redact(struct body_decoder *decoder, struct slice bytes)
{
    struct buffer *copies = &decoder->narrowed;

    if (!decoder->redactor)
        return bytes;
    bytes = redactor_apply(decoder->redactor, REDACT_BODY, bytes);
    if (ascii_search(bytes, 0, SLICE("\0")) == bytes.length)
        return bytes;
    /* The redactor's next call overwrites `bytes`, so the buffer holds them twice: as they are, then without NULs. */
    copies->length = 0;
    if (!buffer_reserve(copies, decoder->pool, 2 * bytes.length))
        return REDACTED;
    buffer_append(copies, decoder->pool, bytes);
    struct slice wide = buffer_slice(copies);
    for (size_t at = 0; at < wide.length; at++) {
        if (wide.data[at])
            copies->data[copies->length++] = wide.data[at];
    }
    struct slice narrow = slice_skip(buffer_slice(copies), ascii_skip(buffer_slice(copies), wide.length, "\xfe\xff"));
    struct slice redacted = redactor_apply(decoder->redactor, REDACT_BODY, narrow);
    return slice_equals(redacted, narrow) ? wide : redacted;
}

static bool holds_secret(struct body_decoder *decoder, struct slice bytes)
{
    return !slice_equals(redact(decoder, bytes), bytes);
}

/* A wrong label can turn `token=...` into other letters, which redaction can't read and a reader can convert back.
 * So a body whose secrets show only before its conversion is not converted. */
static bool convert(struct body_decoder *decoder, struct slice content_type, size_t cap, struct excerpt *body)
{
    struct excerpt text = *body;
    size_t converted = charset_convert(content_type, cap, &text, &decoder->converted, decoder->pool);
    struct slice sent = slice_head(body->bytes, converted);

    if (!converted ||
        (!slice_equals(sent, text.bytes) && holds_secret(decoder, sent) && !holds_secret(decoder, text.bytes)))
        return false;
    *body = text;
    return true;
}

void body_decode(struct body_decoder *decoder, const struct message *message, size_t cap, struct sample_message *shown)
{
    struct slice content_type = headers_find(message->headers, SLICE("content-type"));
    struct excerpt body = decompress(decoder, message, body_bytes_needed(cap));

    shown->text = convert(decoder, content_type, cap, &body) || charset_take_utf8(content_type, cap, &body);
    shown->truncated = body.truncated || body.bytes.length > cap;
    shown->size = message->body_size;
    shown->body = redact(decoder, slice_head(body.bytes, cap));
}
