#ifndef TALKMAP_SAMPLE_BODY_DECOMPRESS_H
#define TALKMAP_SAMPLE_BODY_DECOMPRESS_H

#include "base/pool.h"

enum coding {
    CODING_GZIP,
    CODING_DEFLATE, /* with or without the zlib wrapper */
    CODING_BROTLI,
    CODING_ZSTD,
};

enum decompress_result {
    DECOMPRESS_WHOLE,
    DECOMPRESS_PART,    /* the input ended early, or the output reached its cap */
    DECOMPRESS_BROKEN,  /* the output has what preceded the fault */
    DECOMPRESS_REFUSED, /* it needs more memory than is allowed */
};

/* The decoders' state, kept from one body to the next. */
struct decompressor;

/* NULL if memory ran out. Both arguments outlive it. */
struct decompressor *decompressor_create(struct pool *pool, struct counters *counters);
/* Accepts NULL. */
void decompressor_destroy(struct decompressor *decompressor);

/* Replaces `output`, a buffer of the pool, with at most `cap` bytes. The signature of gzip or zstd overrides `coding`.
 * A bomb and a window that is too large count as the limit `sample_decompression`. */
enum decompress_result decompressor_run(struct decompressor *decompressor, enum coding coding, struct slice input,
                                        struct buffer *output, size_t cap);

#endif
