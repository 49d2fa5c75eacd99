#ifndef TALKMAP_TESTS_SAMPLING_H
#define TALKMAP_TESTS_SAMPLING_H

#include <jansson.h>

#include "output/sample/samples.h"
#include "sample/sampler.h"

/* A sampler that prints into memory, and a call to change and offer to it: `POST /orders` from nginx (pid 410) to
 * 192.0.2.7:9000, answered 503 after 48.5 ms. */
struct sampling {
    struct counters counters;
    struct rules *rules;
    struct sampler *sampler;
    const struct sample_format *format;
    struct process process;
    struct conversation conversation;
    struct call_site site;
    struct message request;
    struct message response;
    struct call call;
    uint64_t count;
    FILE *stream;
    char *output;
    size_t output_size;
};

/* Aborts if `rules` are refused. */
void sampling_start(struct sampling *sampling, const char *rules, bool redact, const struct sample_format *format);
/* Returns whether the call was sampled. */
bool sampling_offer(struct sampling *sampling);
/* Frees all but `counters`, and returns the output, which the caller frees. */
char *sampling_finish(struct sampling *sampling);
/* The same, parsed. NULL if the output is not one JSON value. */
json_t *sampling_finish_json(struct sampling *sampling);

#endif
