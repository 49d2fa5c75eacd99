#ifndef TALKMAP_OUTPUT_SAMPLE_SAMPLES_H
#define TALKMAP_OUTPUT_SAMPLE_SAMPLES_H

#include <stdio.h>

#include "talkmap/sample.h"

/* A way to print a run of samples. Write errors show in ferror(stream). */
struct sample_format {
    const char *name;
    void (*begin)(FILE *stream); /* may be NULL */
    /* `index` counts the samples written before this one. */
    void (*write)(FILE *stream, const struct sample *sample, uint64_t index);
    void (*end)(FILE *stream); /* may be NULL */
};

/* The default first, then the others, then NULL. */
extern const struct sample_format *const SAMPLE_FORMATS[];

/* How it failed, if no status tells that: `response cut off`, `caller gave up` or `login refused`. Else NULL. */
const char *sample_describe_failure(const struct sample *sample);

#endif
