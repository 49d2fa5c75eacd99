#include "support/sampling.h"

#include <stdlib.h>

#include "support/rules.h"
#include "talkmap/time.h"

#define START_NS (UINT64_C(1798192803412) * MILLISECOND_NS)

static void print_sample(void *listener, const struct sample *sample)
{
    struct sampling *sampling = listener;
    sampling->format->write(sampling->stream, sample, sampling->count++);
}

void sampling_start(struct sampling *sampling, const char *rules, bool redact, const struct sample_format *format)
{
    struct error error;

    *sampling = (struct sampling){
        .rules = rules_parse("rules", slice_of(rules), &error),
        .format = format,
        .process = {.pid = 410},
        .conversation = {.client.process = &sampling->process,
                         .server.address = address_from_ipv4("\xc0\x00\x02\x07", 9000)},
        .site = {&sampling->conversation, "e1", "nginx", "192.0.2.7:9000", "nginx", "192.0.2.7:9000"},
        .call = {.protocol = "http1",
                 .start_ns = START_NS,
                 .end_ns = START_NS + 48500 * MICROSECOND_NS,
                 .answered = true,
                 .error = true,
                 .http_status = 503,
                 .status = SLICE("503"),
                 .method = SLICE("POST"),
                 .uri = SLICE("/orders"),
                 .version = SLICE("HTTP/1.1"),
                 .endpoint = SLICE("POST /orders"),
                 .request = &sampling->request,
                 .response = &sampling->response},
    };
    if (!sampling->rules) {
        fprintf(stderr, "%s\n", error.text);
        abort();
    }
    sampling->sampler = sampler_create(&(struct sampler_options){.rules = sampling->rules,
                                                                 .counters = &sampling->counters,
                                                                 .redact = redact,
                                                                 .on_sample = print_sample,
                                                                 .listener = sampling});
    sampling->stream = open_memstream(&sampling->output, &sampling->output_size);
    if (format->begin)
        format->begin(sampling->stream);
}

bool sampling_offer(struct sampling *sampling)
{
    uint64_t before = sampling->count;

    sampler_offer(sampling->sampler, &sampling->site, &sampling->call);
    return sampling->count > before;
}

char *sampling_finish(struct sampling *sampling)
{
    if (sampling->format->end)
        sampling->format->end(sampling->stream);
    fclose(sampling->stream);
    sampler_destroy(sampling->sampler);
    rules_destroy(sampling->rules);
    return sampling->output;
}

json_t *sampling_finish_json(struct sampling *sampling)
{
    char *output = sampling_finish(sampling);
    json_t *value = json_loads(output, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);

    free(output);
    return value;
}
