#ifndef TALKMAP_SAMPLE_SAMPLER_H
#define TALKMAP_SAMPLE_SAMPLER_H

#include "sample/rules/rules.h"
#include "talkmap/sample.h"

/* Turns the calls that rules select into samples: rate limit, decoding, redaction. For one thread. */
struct sampler;

struct sampler_options {
    struct rules *rules; /* the pointers outlive the sampler */
    struct counters *counters;
    bool redact;
    const struct rules *also_redact; /* whose names to redact count too; may be NULL, and need not outlive it */
    /* Asked about each call that a rule selects, before it counts against `max_per_second`. May be NULL. */
    bool (*is_wanted)(void *listener, const struct call_site *site, const struct call *call);
    void (*on_sample)(void *listener, const struct sample *sample);
    void *listener;
};

/* NULL if memory ran out. */
struct sampler *sampler_create(const struct sampler_options *options);
/* Accepts NULL. */
void sampler_destroy(struct sampler *sampler);

/* What parsers must keep for these rules. */
struct message_limits sampler_message_limits(const struct sampler *sampler);

/* Takes every call. Those that `max_per_second` skips count as the limit `samples_per_second`. */
void sampler_offer(struct sampler *sampler, const struct call_site *site, const struct call *call);

#endif
