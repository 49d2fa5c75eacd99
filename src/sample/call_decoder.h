#ifndef TALKMAP_SAMPLE_CALL_DECODER_H
#define TALKMAP_SAMPLE_CALL_DECODER_H

#include "sample/rules/rules.h"
#include "talkmap/sample.h"

/* Makes a sample of a call: decodes its messages and redacts every part of it. For one thread. */
struct call_decoder;

/* `secret_names` adds to those redacted by default and ends with NULL; if it is NULL itself, secrets are shown.
 * `limits` sizes its memory. `counters` outlives it. NULL if memory ran out. */
struct call_decoder *call_decoder_create(const char *const *secret_names, struct message_limits limits,
                                         struct counters *counters);
/* Accepts NULL. */
void call_decoder_destroy(struct call_decoder *decoder);

/* Has the sides that `rule` keeps, at its sizes, and lacks `site`, `rule` and `reason`. It borrows from the call, and
 * from the decoder until its next use. */
struct sample call_decode(struct call_decoder *decoder, const struct call *call, const struct rule *rule);

#endif
