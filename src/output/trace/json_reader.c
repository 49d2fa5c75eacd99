#include <math.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "output/sample/json_reader.h"
#include "output/trace/json.h"
#include "output/trace/traces.h"

#define LONGEST_MS 1e12

struct reader {
    json_t *documents;
    struct trace trace;
    struct read_sample *samples; /* one for each span */
};

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

static uint64_t id_of(const json_t *object, const char *key)
{
    return strtoull(text_of(object, key), NULL, 16);
}

static uint64_t duration_of(const json_t *object, const char *key)
{
    return (uint64_t)llround(fmin(fmax(json_number_value(json_object_get(object, key)), 0), LONGEST_MS) *
                             MILLISECOND_NS);
}

static enum trace_link link_of(const json_t *span)
{
    enum trace_link link = TRACE_LINKS - 1;

    while (link != LINK_NONE && strcmp(TRACE_LINK_NAMES[link], text_of(span, "link")) != 0)
        link--;
    return link;
}

static bool read_span(struct reader *reader, const json_t *object, uint64_t start_ns, struct error *error)
{
    struct trace *trace = &reader->trace;
    size_t index = trace->span_count++;
    size_t parent = index ? index - 1 : TRACE_NO_SPAN;

    if (!sample_json_take(object, &reader->samples[index], error))
        return false;
    while (parent != TRACE_NO_SPAN && trace->spans[parent].id != id_of(object, "parent"))
        parent = trace->spans[parent].parent;
    trace->spans[index] =
        (struct trace_span){.sample = reader->samples[index].sample,
                            .id = id_of(object, "id"),
                            .remote_parent = id_of(object, "remote_parent"),
                            .parent = parent,
                            .depth = parent == TRACE_NO_SPAN ? 0 : trace->spans[parent].depth + 1,
                            .link = link_of(object),
                            .certain = json_object_get(object, "certain") == json_true(),
                            .connect_failed = json_object_get(object, "connect_failed") == json_true(),
                            .profiled = json_object_get(object, "profiled") == json_true(),
                            .self_ns = duration_of(object, "self_ms")};
    trace->spans[index].sample.start_ns = start_ns + duration_of(object, "offset_ms");
    trace_note_failure(trace, index);
    return true;
}

static bool read_document(struct reader *reader, const json_t *document, struct error *error)
{
    const json_t *spans = json_object_get(document, "spans");
    uint64_t start_ns = 0;
    bool valid = timestamp_parse(text_of(document, "time"), &start_ns) ||
                 error_set(error, "cannot read the stored trace: it has no valid 'time'");

    reader->trace.id = slice_of(text_of(document, "trace_id"));
    reader->trace.truncated |= json_object_get(document, "truncated") == json_true();
    for (size_t index = 0; valid && index < json_array_size(spans); index++)
        valid = read_span(reader, json_array_get(spans, index), start_ns, error);
    return valid;
}

/* Leaves out the documents that would take the trace past its cap. */
static bool parse_documents(struct reader *reader, struct slice json, size_t *count, struct error *error)
{
    for (json_error_t fault; json.length; json = slice_skip(json, (size_t)fault.position)) {
        json_t *document = json_loadb(json.data, json.length, JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &fault);
        if (!document)
            return error_set(error, "cannot read the stored trace: %s", fault.text);
        size_t more = json_array_size(json_object_get(document, "spans"));
        if (*count + more > TRACE_MAX_SPANS) {
            json_decref(document);
            reader->trace.truncated = true;
            break;
        }
        if (json_array_append_new(reader->documents, document))
            return error_set(error, "out of memory");
        *count += more;
    }
    return *count || error_set(error, "cannot read the stored trace: it has no spans");
}

bool trace_json_read(struct slice json, void (*on_trace)(void *listener, const struct trace *trace), void *listener,
                     struct error *error)
{
    struct reader reader = {.documents = json_array(), .trace.origin = TRACE_NO_SPAN};
    size_t count = 0;
    bool valid = parse_documents(&reader, json, &count, error);

    reader.trace.spans = calloc(count + 1, sizeof *reader.trace.spans);
    reader.samples = calloc(count + 1, sizeof *reader.samples);
    if (!reader.trace.spans || !reader.samples) {
        error_set(error, "out of memory");
        valid = false;
    }
    for (size_t index = 0; valid && index < json_array_size(reader.documents); index++)
        valid = read_document(&reader, json_array_get(reader.documents, index), error);
    if (valid)
        on_trace(listener, &reader.trace);
    for (size_t index = 0; index < reader.trace.span_count; index++)
        sample_json_release(&reader.samples[index]);
    free(reader.samples);
    free(reader.trace.spans);
    json_decref(reader.documents);
    return valid;
}
