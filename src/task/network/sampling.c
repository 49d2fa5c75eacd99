#include "task/network/sampling.h"

#include <stdlib.h>

#include "output/sample/json.h"
#include "sample/sampler.h"
#include "store/store.h"

struct sampling {
    struct sampling_options options;
    struct sampler *sampler;
    FILE *stream; /* in memory; it keeps its buffer when it is rewound */
    char *json;
    size_t json_length;
};

static bool is_wanted(void *listener, const struct call_site *site, const struct call *call)
{
    const struct sampling_options *options = &((struct sampling *)listener)->options;

    return (!options->target || target_has_call(options->target, site)) &&
           !own_api_has_call(&options->context->own_api, site, call);
}

static void store_sample(void *listener, const struct sample *sample)
{
    struct sampling *sampling = listener;
    const struct sampling_context *context = sampling->options.context;

    rewind(sampling->stream);
    sample_json_write(&(struct json_writer){.stream = sampling->stream}, NULL, sample);
    if (fflush(sampling->stream) || ferror(sampling->stream)) {
        counters_hit_limit(context->counters, LIMIT_SAMPLE_MEMORY, 1);
        return;
    }
    struct stored_sample stored = {
        .time_ns = sample->start_ns,
        .edge_id = sample->site->edge_id,
        .reason = sample->reason,
        .task_id = sampling->options.task_id,
        .json = {sampling->json, sampling->json_length},
    };
    store_add_sample(context->store, &stored);
}

struct sampling *sampling_create(const struct sampling_options *options)
{
    struct sampling *sampling = calloc(1, sizeof *sampling);

    if (!sampling)
        return NULL;
    sampling->options = *options;
    sampling->stream = open_memstream(&sampling->json, &sampling->json_length);
    sampling->sampler = sampler_create(&(struct sampler_options){
        .rules = options->rules,
        .counters = options->context->counters,
        .redact = options->context->redact,
        .also_redact = options->also_redact,
        .is_wanted = is_wanted,
        .on_sample = store_sample,
        .listener = sampling,
    });
    if (sampling->stream && sampling->sampler)
        return sampling;
    sampling_destroy(sampling);
    return NULL;
}

void sampling_destroy(struct sampling *sampling)
{
    if (!sampling)
        return;
    sampler_destroy(sampling->sampler);
    if (sampling->stream)
        fclose(sampling->stream);
    free(sampling->json);
    free(sampling);
}

void sampling_raise_limits(const struct sampling *sampling, struct message_limits *limits)
{
    if (!sampling)
        return;
    struct message_limits own = sampler_message_limits(sampling->sampler);
    limits->keep |= own.keep;
    limits->request_body = MAX(limits->request_body, own.request_body);
    limits->response_body = MAX(limits->response_body, own.response_body);
}

void sampling_offer(struct sampling *sampling, const struct call_site *site, const struct call *call)
{
    sampler_offer(sampling->sampler, site, call);
}
