#ifndef TALKMAP_CLIENT_EXPORTER_H
#define TALKMAP_CLIENT_EXPORTER_H

#include <stdint.h>

#include "base/error.h"
#include "base/macros.h"
#include "talkmap/slice.h"

/* Posts traces to an OTLP collector over HTTP, in batches, from a thread of its own. */
struct exporter;

#define EXPORTER_QUEUE_BYTES (8 * MIB)
#define EXPORTER_BATCH_BYTES MIB
/* By this the daemon knows its own exports, wherever it sees them. */
#define EXPORTER_AGENT "talkmap-otlp/" TALKMAP_VERSION

struct exporter_options {
    const char *url;
    bool url_is_whole;   /* else `/v1/traces` is added */
    const char *headers; /* `name=value,name=value`, with values percent-encoded; or NULL */
    const char *ca_file; /* NULL for the system's authorities */
};

/* Each counts traces, but for the last two. */
struct exporter_totals {
    uint64_t exported;
    uint64_t dropped; /* for want of room in the queue */
    uint64_t failed;  /* refused for good, or still not taken after every retry */
    uint64_t retries;
    uint64_t rejected_spans;
};

/* Checks the options. It connects to nothing until there is a trace. An error never shows a header's value. */
struct exporter *exporter_create(const struct exporter_options *options, struct error *error);
/* Tries once more, for a moment, to send what is queued. Accepts NULL. */
void exporter_destroy(struct exporter *exporter);

/* Copies one trace in TRACE_FORMAT_OTLP. It never waits for the collector. False if the queue is full. */
bool exporter_add(struct exporter *exporter, struct slice trace);

/* Accepts NULL. */
struct exporter_totals exporter_totals(struct exporter *exporter);

#endif
