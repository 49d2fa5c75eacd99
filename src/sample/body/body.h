#ifndef TALKMAP_SAMPLE_BODY_BODY_H
#define TALKMAP_SAMPLE_BODY_BODY_H

#include "redact/redact.h"
#include "talkmap/sample.h"

/* How many content and transfer codings one body may have. More count as the limit `sample_decompression`. */
#define BODY_MAX_CODINGS 4

/* Makes a body readable: decompresses, converts, cuts and redacts it. */
struct body_decoder;

/* `redactor` is NULL to show secrets. The arguments outlive the decoder. NULL if memory ran out. */
struct body_decoder *body_decoder_create(struct redactor *redactor, struct pool *pool, struct counters *counters);
/* Accepts NULL. */
void body_decoder_destroy(struct body_decoder *decoder);

/* How many bytes of an uncompressed body it takes to fill `cap` bytes of UTF-8. */
size_t body_bytes_needed(size_t cap);

/* Sets `body`, `text`, `truncated` and `size` of `shown`. The cut to `cap` comes before redaction, which may lengthen
 * the body. It is borrowed until the next call to the decoder or its redactor. */
void body_decode(struct body_decoder *decoder, const struct message *message, size_t cap, struct sample_message *shown);

#endif
