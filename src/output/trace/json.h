#ifndef TALKMAP_OUTPUT_TRACE_JSON_H
#define TALKMAP_OUTPUT_TRACE_JSON_H

#include "base/error.h"
#include "base/json_writer.h"
#include "talkmap/trace.h"

void trace_json_write(struct json_writer *writer, const struct trace *trace);
/* What a list shows of it. */
void trace_json_write_summary(struct json_writer *writer, const struct trace *trace);

/* Reads documents that `trace_json_write` wrote, one after another in `json`, and lends them to `on_trace` as one
 * trace, which has a root for each. Its samples lack what those of `sample_json_read` do. */
bool trace_json_read(struct slice json, void (*on_trace)(void *listener, const struct trace *trace), void *listener,
                     struct error *error);

#endif
