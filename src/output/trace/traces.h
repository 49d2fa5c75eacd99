#ifndef TALKMAP_OUTPUT_TRACE_TRACES_H
#define TALKMAP_OUTPUT_TRACE_TRACES_H

#include <stdio.h>

#include "talkmap/trace.h"

/* A way to print traces one after another. Write errors show in ferror(stream). */
struct trace_format {
    const char *name;
    bool binary;
    /* `index` counts the traces written before this one. `columns` is the width of the reader's terminal, or 0. */
    void (*write)(FILE *stream, const struct trace *trace, uint64_t index, size_t columns);
};

/* The default first, then the others, then NULL. */
extern const struct trace_format *const TRACE_FORMATS[];

extern const struct trace_format TRACE_FORMAT_TEXT;
extern const struct trace_format TRACE_FORMAT_JSONL;
/* Any number of these, one after another, are one ExportTraceServiceRequest. */
extern const struct trace_format TRACE_FORMAT_OTLP;

/* As JSON has them. That of LINK_NONE is NULL. */
extern const char *const TRACE_LINK_NAMES[TRACE_LINKS];

/* From the first start to the last end: a call may outlast its request. */
struct time_range trace_time_range(const struct trace *trace);

/* The spans that the collector says it has rejected, in its answer to an export. */
uint64_t otlp_read_rejected(struct slice answer);

#endif
