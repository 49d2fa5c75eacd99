#include "sample/body/decompress.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <limits.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/macros.h"

#define ZSTD_MAX_WINDOW_LOG 25
/* Brotli fills its window, of up to 16 MiB, from all the input that it has before it gives a byte. */
#define BROTLI_INPUT_STEP ((size_t)512)
#define OUTPUT_STEP (16 * KIB)
/* A decompression bomb makes BOMB_OUTPUT from less than BOMB_INPUT. A stream is tested for that only if it has
 * expanded by SUSPECT_RATIO so far. */
#define BOMB_OUTPUT MIB
#define BOMB_INPUT (10 * KIB)
#define SUSPECT_RATIO 16

#define GZIP_SIGNATURE SLICE("\x1f\x8b")
#define ZSTD_SIGNATURE SLICE("\x28\xb5\x2f\xfd")

struct decompressor {
    struct pool *pool;
    struct counters *counters;
    z_stream zlib;
    ZSTD_DCtx *zstd;
    BrotliDecoderState *brotli; /* for one body: the library can't reset it */
    enum coding coding;
    struct slice input; /* what is left of it */
    char step[OUTPUT_STEP];
};

struct decompressor *decompressor_create(struct pool *pool, struct counters *counters)
{
    struct decompressor *decompressor = calloc(1, sizeof *decompressor);

    if (!decompressor)
        return NULL;
    decompressor->pool = pool;
    decompressor->counters = counters;
    decompressor->zstd = ZSTD_createDCtx();
    if (!decompressor->zstd || inflateInit(&decompressor->zlib) != Z_OK) {
        decompressor_destroy(decompressor);
        return NULL;
    }
    ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax, ZSTD_MAX_WINDOW_LOG);
    return decompressor;
}

void decompressor_destroy(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    inflateEnd(&decompressor->zlib);
    ZSTD_freeDCtx(decompressor->zstd);
    free(decompressor);
}

/* The pool wants a block's size back and Brotli doesn't give it, so it is kept in front of the block. */
union block_header {
    size_t size;
    max_align_t alignment;
};

static void *take_block(void *pool, size_t size)
{
    union block_header *header = pool_take(pool, sizeof *header + size);

    if (!header)
        return NULL;
    header->size = sizeof *header + size;
    return header + 1;
}

static void give_block(void *pool, void *block)
{
    if (!block)
        return;
    union block_header *header = (union block_header *)block - 1;
    pool_give(pool, header, header->size);
}

static int zlib_window_bits(struct slice input)
{
    const unsigned char *head = (const unsigned char *)input.data;

    if (slice_starts_with(input, GZIP_SIGNATURE))
        return MAX_WBITS + 16;
    bool wrapped = input.length >= 2 && (head[0] & 0x8f) == Z_DEFLATED && (head[0] * 256 + head[1]) % 31 == 0;
    return wrapped ? MAX_WBITS : -MAX_WBITS;
}

static enum decompress_result begin(struct decompressor *decompressor, enum coding coding, struct slice input)
{
    if (slice_starts_with(input, GZIP_SIGNATURE))
        coding = CODING_GZIP;
    else if (slice_starts_with(input, ZSTD_SIGNATURE))
        coding = CODING_ZSTD;
    decompressor->coding = coding;
    decompressor->input = input;

    if (coding == CODING_BROTLI) {
        decompressor->brotli = BrotliDecoderCreateInstance(take_block, give_block, decompressor->pool);
        return decompressor->brotli ? DECOMPRESS_PART : DECOMPRESS_REFUSED;
    }
    if (coding == CODING_ZSTD) {
        ZSTD_DCtx_reset(decompressor->zstd, ZSTD_reset_session_only);
        return DECOMPRESS_PART;
    }
    int bits = zlib_window_bits(input);
    if (coding == CODING_GZIP && bits < 0)
        return DECOMPRESS_BROKEN;
    return inflateReset2(&decompressor->zlib, bits) == Z_OK ? DECOMPRESS_PART : DECOMPRESS_REFUSED;
}

/* Each of these decodes into `step`, and gives DECOMPRESS_PART while the stream goes on. */
static enum decompress_result step_zlib(struct decompressor *decompressor, size_t *produced)
{
    z_stream *zlib = &decompressor->zlib;
    uInt offered = (uInt)MIN(decompressor->input.length, UINT_MAX);

    zlib->next_in = (const Bytef *)decompressor->input.data;
    zlib->avail_in = offered;
    zlib->next_out = (Bytef *)decompressor->step;
    zlib->avail_out = OUTPUT_STEP;
    int status = inflate(zlib, Z_SYNC_FLUSH);
    decompressor->input = slice_skip(decompressor->input, offered - zlib->avail_in);
    *produced = OUTPUT_STEP - zlib->avail_out;

    if (status == Z_STREAM_END && slice_starts_with(decompressor->input, GZIP_SIGNATURE))
        return begin(decompressor, CODING_GZIP, decompressor->input);
    if (status == Z_STREAM_END)
        return DECOMPRESS_WHOLE;
    if (status == Z_MEM_ERROR)
        return DECOMPRESS_REFUSED;
    return status == Z_OK || status == Z_BUF_ERROR ? DECOMPRESS_PART : DECOMPRESS_BROKEN;
}

static enum decompress_result step_brotli(struct decompressor *decompressor, size_t *produced)
{
    size_t offered = BrotliDecoderHasMoreOutput(decompressor->brotli)
                         ? 0
                         : slice_head(decompressor->input, BROTLI_INPUT_STEP).length;
    size_t left = offered;
    size_t room = OUTPUT_STEP;
    const uint8_t *input = (const uint8_t *)decompressor->input.data;
    uint8_t *output = (uint8_t *)decompressor->step;
    BrotliDecoderResult status =
        BrotliDecoderDecompressStream(decompressor->brotli, &left, &input, &room, &output, NULL);

    decompressor->input = slice_skip(decompressor->input, offered - left);
    *produced = OUTPUT_STEP - room;
    if (status != BROTLI_DECODER_RESULT_ERROR)
        return status == BROTLI_DECODER_RESULT_SUCCESS ? DECOMPRESS_WHOLE : DECOMPRESS_PART;
    BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(decompressor->brotli);
    bool memory =
        code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES && code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES;
    return memory ? DECOMPRESS_REFUSED : DECOMPRESS_BROKEN;
}

static enum decompress_result step_zstd(struct decompressor *decompressor, size_t *produced)
{
    ZSTD_inBuffer input = {decompressor->input.data, decompressor->input.length, 0};
    ZSTD_outBuffer output = {decompressor->step, OUTPUT_STEP, 0};
    size_t status = ZSTD_decompressStream(decompressor->zstd, &output, &input);

    decompressor->input = slice_skip(decompressor->input, input.pos);
    *produced = output.pos;
    if (!ZSTD_isError(status))
        return status || decompressor->input.length ? DECOMPRESS_PART : DECOMPRESS_WHOLE;
    ZSTD_ErrorCode code = ZSTD_getErrorCode(status);
    if (code != ZSTD_error_frameParameter_windowTooLarge && code != ZSTD_error_memory_allocation)
        return DECOMPRESS_BROKEN;
    counters_hit_limit(decompressor->counters, LIMIT_SAMPLE_DECOMPRESSION, 1);
    return DECOMPRESS_REFUSED;
}

/* False when the stream can give no more after the `produced` bytes that are now in `step`. */
static bool advance(struct decompressor *decompressor, size_t *produced, enum decompress_result *result)
{
    size_t before = decompressor->input.length;

    if (decompressor->coding == CODING_BROTLI)
        *result = step_brotli(decompressor, produced);
    else if (decompressor->coding == CODING_ZSTD)
        *result = step_zstd(decompressor, produced);
    else
        *result = step_zlib(decompressor, produced);
    return *result == DECOMPRESS_PART && (*produced || decompressor->input.length < before);
}

/* Tells a bomb from a body that is merely longer than the cap, by decoding a little more and dropping it. */
static bool is_bomb(struct decompressor *decompressor, size_t input_length, size_t total)
{
    enum decompress_result result = DECOMPRESS_PART;
    size_t produced = 0;
    bool more = total / SUSPECT_RATIO >= input_length - decompressor->input.length;

    for (; more && total < BOMB_OUTPUT && input_length - decompressor->input.length < BOMB_INPUT; total += produced)
        more = advance(decompressor, &produced, &result);
    return total >= BOMB_OUTPUT && (input_length - decompressor->input.length) / BOMB_INPUT < total / BOMB_OUTPUT;
}

enum decompress_result decompressor_run(struct decompressor *decompressor, enum coding coding, struct slice input,
                                        struct buffer *output, size_t cap)
{
    enum decompress_result result = begin(decompressor, coding, input);
    bool more = result == DECOMPRESS_PART;
    size_t total = 0;

    output->length = 0;
    for (size_t produced = 0; more && total <= cap; total += produced) {
        more = advance(decompressor, &produced, &result);
        struct slice kept = {decompressor->step, MIN(produced, cap - total)};
        if (!buffer_append(output, decompressor->pool, kept)) {
            result = DECOMPRESS_REFUSED;
            more = false;
        }
    }
    if (more && is_bomb(decompressor, input.length, total))
        counters_hit_limit(decompressor->counters, LIMIT_SAMPLE_DECOMPRESSION, 1);
    if (decompressor->brotli)
        BrotliDecoderDestroyInstance(decompressor->brotli);
    decompressor->brotli = NULL;
    return total > cap && result == DECOMPRESS_WHOLE ? DECOMPRESS_PART : result;
}
