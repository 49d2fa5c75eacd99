#include "output/trace/json.h"

#include <inttypes.h>

#include "base/units.h"
#include "output/sample/json.h"
#include "output/trace/traces.h"

#define TRACE_SCHEMA 1

static void write_id(struct json_writer *writer, const char *key, uint64_t id)
{
    char digits[UNITS_TEXT_SIZE];

    snprintf(digits, sizeof digits, "%016" PRIx64, id);
    json_write_string(writer, key, id ? digits : NULL);
}

static void write_span_id(struct json_writer *writer, const char *key, const struct trace *trace, size_t index)
{
    write_id(writer, key, index == TRACE_NO_SPAN ? 0 : trace->spans[index].id);
}

static void write_milliseconds(struct json_writer *writer, const char *key, uint64_t duration_ns)
{
    json_write_real(writer, key, (double)duration_ns / MILLISECOND_NS);
}

static void write_head(struct json_writer *writer, const struct trace *trace, struct time_range range)
{
    char time[UNITS_TEXT_SIZE];

    json_write_slice(writer, "trace_id", trace->id);
    json_write_string(writer, "time", units_format_time(range.start_ns, time));
    write_milliseconds(writer, "duration_ms", range.end_ns - range.start_ns);
    json_write_boolean(writer, "truncated", trace->truncated);
}

static void write_span(struct json_writer *writer, const struct trace *trace, const struct trace_span *span,
                       uint64_t start_ns)
{
    json_write_open(writer, NULL, '{');
    write_id(writer, "id", span->id);
    write_span_id(writer, "parent", trace, span->parent);
    json_write_string(writer, "link", TRACE_LINK_NAMES[span->link]);
    json_write_boolean(writer, "certain", span->certain);
    if (span->remote_parent)
        write_id(writer, "remote_parent", span->remote_parent);
    if (span->connect_failed)
        json_write_boolean(writer, "connect_failed", true);
    if (span->profiled)
        json_write_boolean(writer, "profiled", true);
    write_milliseconds(writer, "offset_ms", span->sample.start_ns - start_ns);
    write_milliseconds(writer, "self_ms", span->self_ns);
    sample_json_write_members(writer, &span->sample);
    json_write_close(writer, '}');
}

void trace_json_write(struct json_writer *writer, const struct trace *trace)
{
    struct time_range range = trace_time_range(trace);

    json_write_open(writer, NULL, '{');
    json_write_count(writer, "schema", TRACE_SCHEMA);
    write_head(writer, trace, range);
    write_span_id(writer, "origin", trace, trace->origin);
    json_write_open(writer, "spans", '[');
    for (size_t index = 0; index < trace->span_count; index++)
        write_span(writer, trace, &trace->spans[index], range.start_ns);
    json_write_close(writer, ']');
    json_write_close(writer, '}');
}

static void write_brief(struct json_writer *writer, const char *key, const struct trace_span *span)
{
    json_write_open(writer, key, '{');
    write_id(writer, "id", span->id);
    json_write_string(writer, "service", span->sample.site->target_service);
    json_write_slice(writer, "endpoint", span->sample.endpoint);
    sample_json_write_status(writer, &span->sample);
    json_write_boolean(writer, "failed", sample_has_failed(&span->sample));
    json_write_close(writer, '}');
}

void trace_json_write_summary(struct json_writer *writer, const struct trace *trace)
{
    json_write_open(writer, NULL, '{');
    write_head(writer, trace, trace_time_range(trace));
    json_write_count(writer, "span_count", trace->span_count);
    write_brief(writer, "root", trace->spans);
    if (trace->origin == TRACE_NO_SPAN)
        json_write_null(writer, "origin");
    else
        write_brief(writer, "origin", &trace->spans[trace->origin]);
    json_write_close(writer, '}');
}

static void write_line(FILE *stream, const struct trace *trace, uint64_t index, size_t columns)
{
    (void)index, (void)columns;
    trace_json_write(&(struct json_writer){.stream = stream}, trace);
    fputc('\n', stream);
}

const struct trace_format TRACE_FORMAT_JSONL = {.name = "jsonl", .write = write_line};
