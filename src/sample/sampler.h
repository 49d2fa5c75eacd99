#ifndef TALKMAP_SAMPLE_SAMPLER_H
#define TALKMAP_SAMPLE_SAMPLER_H

#include "sample/rules/rules.h"
#include "talkmap/sample.h"

/* Turns the calls that rules select into samples. It serves several sets of rules, each with its own rate limits, sizes
 * and listener, and decodes and redacts a call once for all that take it. So a call loses the names that any of those
 * sets lists under `redact`, and always those of the first set. For one thread. */
struct sampler;

#define SAMPLER_MAX_SETS 32

struct sampler_options {
    struct rules *rules; /* the first set, or NULL; the pointers outlive the sampler */
    struct counters *counters;
    bool redact;
    bool metadata_only; /* as if every rule of every set said so */
    /* Asked once about each call that any set selects, before it counts against `max_per_second`. May be NULL. */
    bool (*is_wanted)(void *listener, const struct call_site *site, const struct call *call);
    void (*on_sample)(void *listener, const struct sample *sample); /* of the first set */
    void *listener;
};

struct sampler_set {
    struct rules *rules;
    /* Narrows this set alone. May be NULL. */
    bool (*is_in_scope)(void *listener, const struct call_site *site, const struct call *call);
    void (*on_sample)(void *listener, const struct sample *sample);
    void *listener;
};

/* NULL if memory ran out. */
struct sampler *sampler_create(const struct sampler_options *options);
/* Accepts NULL. */
void sampler_destroy(struct sampler *sampler);

/* Replaces the set at `index`, from 0 to below SAMPLER_MAX_SETS; one with no `rules` only removes it. Its pointers must
 * last until it is replaced. False, with nothing changed, if memory ran out. */
bool sampler_put_set(struct sampler *sampler, size_t index, const struct sampler_set *set);

/* What parsers must keep for all its sets. */
struct message_limits sampler_message_limits(const struct sampler *sampler);
/* Raises `limits` to what `rules`, which may be NULL, need. */
void sampler_raise_limits(struct message_limits *limits, const struct rules *rules);

/* Redacts a call as the first set's are, and keeps no message. The result lasts until the sampler's next use. */
struct sample sampler_redact(struct sampler *sampler, const struct call *call);

/* Takes every call. Those that `max_per_second` skips count as the limit `samples_per_second`. */
void sampler_offer(struct sampler *sampler, const struct call_site *site, const struct call *call);

#endif
