#include "sample/body/body.h"

#include <stdlib.h>

#include "base/headers.h"
#include "base/macros.h"
#include "sample/body/charset.h"
#include "sample/body/decompress.h"

/* A shorter compressed stream may look like text by chance. */
#define SHORTEST_PLAIN_TEXT 4
#define LONGEST_BYTE_ORDER_MARK 4
#define UTF_32_ALLOWANCE (64 * KIB)

struct body_decoder {
    struct redactor *redactor;
    struct pool *pool;
    struct counters *counters;
    struct decompressor *decompressor;
    struct charset *charset;
    struct buffer stages[2]; /* each coding reads one and fills the other */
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
    *decoder = (struct body_decoder){.redactor = redactor,
                                     .pool = pool,
                                     .counters = counters,
                                     .decompressor = decompressor_create(pool, counters),
                                     .charset = charset_create(pool)};
    if (decoder->decompressor && decoder->charset)
        return decoder;
    body_decoder_destroy(decoder);
    return NULL;
}

void body_decoder_destroy(struct body_decoder *decoder)
{
    if (!decoder)
        return;
    decompressor_destroy(decoder->decompressor);
    charset_destroy(decoder->charset);
    buffer_release(&decoder->stages[0], decoder->pool);
    buffer_release(&decoder->stages[1], decoder->pool);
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

/* Compressed bytes that a reader could unpack would carry secrets past redaction, so while that is on they are shown
 * only if nothing comes out of them. */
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
    for (size_t left = codings.count; left && body.bytes.length; left--) {
        if (body.bytes.length >= SHORTEST_PLAIN_TEXT && charset_is_plain_text(body.bytes))
            break;
        struct buffer *output = &decoder->stages[left % 2];
        enum decompress_result result = decompressor_run(decoder->decompressor, codings.list[left - 1], body.bytes,
                                                         output, needed + (left - 1) * MESSAGE_ENCODED_SLACK);
        if (result >= DECOMPRESS_BROKEN && !decoder->redactor)
            break;
        /* Noise can pass for the start of a stream. zstd is exempt: it holds back all of a block that is cut. */
        bool never_began = result == DECOMPRESS_PART && !body.truncated && codings.list[left - 1] != CODING_ZSTD;
        if (!output->length && (result == DECOMPRESS_BROKEN || never_began))
            break;
        body = (struct excerpt){buffer_slice(output), body.truncated || result != DECOMPRESS_WHOLE};
    }
    return body;
}

/* Damaged or unmarked UTF-16 is not text, and has NULs between the letters of its keys. If a secret shows without
 * them, the body is given without them. */
static struct slice redact_binary(struct body_decoder *decoder, struct slice bytes)
{
    struct buffer *narrowed = &decoder->narrowed;

    bytes = redactor_apply(decoder->redactor, REDACT_BODY, bytes);
    narrowed->length = 0;
    if (!buffer_reserve(narrowed, decoder->pool, 2 * bytes.length))
        return REDACTED;
    buffer_append(narrowed, decoder->pool, bytes);
    struct slice wide = buffer_slice(narrowed);
    for (size_t at = 0; at < wide.length; at++) {
        if (wide.data[at])
            narrowed->data[narrowed->length++] = wide.data[at];
    }
    struct slice narrow = slice_skip(buffer_slice(narrowed), wide.length);
    if (narrow.length == wide.length)
        return wide;
    struct slice redacted = redactor_apply(decoder->redactor, REDACT_BODY, narrow);
    return slice_equals(redacted, narrow) ? wide : redacted;
}

void body_decode(struct body_decoder *decoder, const struct message *message, size_t cap, struct sample_message *shown)
{
    struct excerpt body = decompress(decoder, message, body_bytes_needed(cap));

    shown->text = charset_decode(decoder->charset, headers_find(message->headers, SLICE("content-type")), cap, &body);
    shown->truncated = body.truncated || body.bytes.length > cap;
    shown->size = message->body_size;
    shown->body = slice_head(body.bytes, cap);
    if (decoder->redactor && shown->text)
        shown->body = redactor_apply(decoder->redactor, REDACT_BODY, shown->body);
    else if (decoder->redactor)
        shown->body = redact_binary(decoder, shown->body);
}
