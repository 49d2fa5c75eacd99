#include "sample/sampler.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "sample/body/body.h"
#include "sample/call_decoder.h"
#include "sample/rate.h"

struct slot {
    struct sampler_set set;
    struct rate *rate;
};

struct sampler {
    struct sampler_options options;
    struct slot slots[SAMPLER_MAX_SETS];
    size_t slot_count;            /* none from here on is in use */
    struct call_decoder *decoder; /* made when it is first needed */
    uint32_t redacting_slots;     /* a bit for each slot whose names `decoder` redacts */
};

/* A set that takes the call at hand. */
struct match {
    size_t slot;
    const struct rule *rule;
    const char *reason;
};

struct sampler *sampler_create(const struct sampler_options *options)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    struct sampler_set first = {options->rules, NULL, options->on_sample, options->listener};

    if (!sampler)
        return NULL;
    sampler->options = *options;
    if (sampler_put_set(sampler, 0, &first))
        return sampler;
    free(sampler);
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    for (size_t index = 0; index < sampler->slot_count; index++)
        rate_destroy(sampler->slots[index].rate);
    call_decoder_destroy(sampler->decoder);
    free(sampler);
}

bool sampler_put_set(struct sampler *sampler, size_t index, const struct sampler_set *set)
{
    struct rate *rate = set->rules ? rate_create(sampler->options.counters) : NULL;

    if (set->rules && !rate)
        return false;
    rate_destroy(sampler->slots[index].rate);
    sampler->slots[index] = (struct slot){*set, rate};
    sampler->slot_count = MAX(sampler->slot_count, index + 1);
    while (sampler->slot_count && !sampler->slots[sampler->slot_count - 1].set.rules)
        sampler->slot_count--;
    /* The decoder's secret names and its cap on memory depend on the sets. */
    call_decoder_destroy(sampler->decoder);
    sampler->decoder = NULL;
    return true;
}

void sampler_raise_limits(struct message_limits *limits, const struct rules *rules)
{
    for (size_t index = 0; rules && index < rules_count(rules); index++) {
        const struct rule *rule = rules_get(rules, index);
        /* Heads are needed even where no rule keeps a request: the trace id is in them. */
        limits->keep = true;
        if (rule->keep_request)
            limits->request_body = MAX(limits->request_body, body_bytes_needed(rule->max_request_size));
        if (rule->keep_response)
            limits->response_body = MAX(limits->response_body, body_bytes_needed(rule->max_response_size));
    }
}

struct message_limits sampler_message_limits(const struct sampler *sampler)
{
    struct message_limits limits = {0};

    for (size_t index = 0; index < sampler->slot_count; index++)
        sampler_raise_limits(&limits, sampler->slots[index].set.rules);
    return sampler->options.metadata_only ? (struct message_limits){.keep = limits.keep} : limits;
}

/* Returns how many sets take the call, and counts it against their rate limits. */
static size_t find_matches(struct sampler *sampler, const struct call_site *site, const struct call *call,
                           struct match matches[SAMPLER_MAX_SETS])
{
    const struct sampler_options *options = &sampler->options;
    bool wanted = !options->is_wanted;
    size_t count = 0;

    for (size_t index = 0; index < sampler->slot_count; index++) {
        const struct sampler_set *set = &sampler->slots[index].set;
        const char *reason = NULL;
        const struct rule *rule = set->rules ? rules_select(set->rules, call, options->counters, &reason) : NULL;

        if (!rule || (set->is_in_scope && !set->is_in_scope(set->listener, site, call)))
            continue;
        wanted = wanted || options->is_wanted(options->listener, site, call);
        if (!wanted)
            return 0;
        if (rate_admit(sampler->slots[index].rate, rule, site->edge_id, call->end_ns))
            matches[count++] = (struct match){index, rule, reason};
    }
    return count;
}

/* The slot's bit if its rules add names to redact, else 0. */
static uint32_t bit_if_redacting(const struct sampler *sampler, size_t slot)
{
    const struct rules *rules = sampler->slots[slot].set.rules;

    return rules && *rules_redacted_names(rules) ? UINT32_C(1) << slot : 0;
}

static struct call_decoder *create_decoder(const struct sampler *sampler, uint32_t redacting_slots)
{
    const char **names = calloc((size_t)__builtin_popcount(redacting_slots) * RULES_MAX_REDACTED + 1, sizeof *names);
    size_t count = 0;

    if (!names)
        return NULL;
    for (size_t slot = 0; slot < sampler->slot_count; slot++) {
        if (!(redacting_slots >> slot & 1))
            continue;
        for (const char *const *name = rules_redacted_names(sampler->slots[slot].set.rules); *name; name++)
            names[count++] = *name;
    }
    struct call_decoder *decoder = call_decoder_create(sampler->options.redact ? names : NULL,
                                                       sampler_message_limits(sampler), sampler->options.counters);
    free(names);
    return decoder;
}

/* Remakes the decoder if this call needs other names redacted than the last did. False if memory ran out. */
static bool prepare_decoder(struct sampler *sampler, const struct match *matches, size_t count)
{
    uint32_t redacting_slots = bit_if_redacting(sampler, 0);

    for (size_t index = 0; index < count; index++)
        redacting_slots |= bit_if_redacting(sampler, matches[index].slot);
    if (!sampler->decoder || redacting_slots != sampler->redacting_slots) {
        call_decoder_destroy(sampler->decoder);
        sampler->decoder = create_decoder(sampler, redacting_slots);
        sampler->redacting_slots = redacting_slots;
    }
    return sampler->decoder != NULL;
}

/* A rule that keeps all that any of the matches does. */
static struct rule widest_rule(const struct match *matches, size_t count)
{
    struct rule widest = {0};

    for (size_t index = 0; index < count; index++) {
        const struct rule *rule = matches[index].rule;
        widest.keep_request |= rule->keep_request;
        widest.keep_response |= rule->keep_response;
        if (rule->keep_request)
            widest.max_request_size = MAX(widest.max_request_size, rule->max_request_size);
        if (rule->keep_response)
            widest.max_response_size = MAX(widest.max_response_size, rule->max_response_size);
    }
    return widest;
}

/* Cuts a message that was decoded for a larger size to `cap`. It is redacted already, so the cut reveals nothing. */
static const struct sample_message *cut_message(const struct sample_message *whole, size_t decoded_cap, size_t cap,
                                                struct sample_message *cut)
{
    if (!whole || cap == decoded_cap || whole->body.length <= cap)
        return whole;
    /* UTF-8 is cut between characters. */
    while (whole->text && cap && ((unsigned char)whole->body.data[cap] & 0xc0) == 0x80)
        cap--;
    *cut = *whole;
    cut->body.length = cap;
    cut->truncated = true;
    return cut;
}

void sampler_offer(struct sampler *sampler, const struct call_site *site, const struct call *call)
{
    struct match matches[SAMPLER_MAX_SETS];
    size_t count = find_matches(sampler, site, call, matches);

    if (!count)
        return;
    if (!prepare_decoder(sampler, matches, count)) {
        counters_hit_limit(sampler->options.counters, LIMIT_SAMPLE_MEMORY, count);
        return;
    }
    const struct rule widest = sampler->options.metadata_only ? (struct rule){0} : widest_rule(matches, count);
    const struct sample whole = call_decode(sampler->decoder, call, &widest);

    for (const struct match *match = matches; match < matches + count; match++) {
        const struct sampler_set *set = &sampler->slots[match->slot].set;
        const struct rule *rule = match->rule;
        struct sample sample = whole;
        struct sample_message request;
        struct sample_message response;

        sample.site = site;
        sample.rule = rule->name;
        sample.reason = match->reason;
        if (sampler->options.metadata_only || rule->metadata_only)
            sample.uri = slice_head(sample.uri, ascii_find(sample.uri, 0, "?#"));
        sample.request = cut_message(rule->keep_request ? whole.request : NULL, widest.max_request_size,
                                     rule->max_request_size, &request);
        sample.response = cut_message(rule->keep_response ? whole.response : NULL, widest.max_response_size,
                                      rule->max_response_size, &response);
        set->on_sample(set->listener, &sample);
    }
}

struct sample sampler_redact(struct sampler *sampler, const struct call *call)
{
    if (prepare_decoder(sampler, NULL, 0))
        return call_decode(sampler->decoder, call, &(struct rule){0});
    counters_hit_limit(sampler->options.counters, LIMIT_SAMPLE_MEMORY, 1);
    return (struct sample){.protocol = call->protocol, .start_ns = call->start_ns, .endpoint = SLICE("unknown")};
}
