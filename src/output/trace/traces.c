#include "output/trace/traces.h"

#include "base/macros.h"

const struct trace_format *const TRACE_FORMATS[] = {&TRACE_FORMAT_TEXT, &TRACE_FORMAT_JSONL, &TRACE_FORMAT_OTLP, NULL};

const char *const TRACE_LINK_NAMES[TRACE_LINKS] = {
    [LINK_HEADER] = "header",
    [LINK_THREAD] = "thread",
    [LINK_GOROUTINE] = "goroutine",
    [LINK_EVENT_LOOP] = "event_loop",
    [LINK_SAME_REQUEST] = "same_request",
    [LINK_TIMING] = "timing",
};

struct time_range trace_time_range(const struct trace *trace)
{
    struct time_range range = {UINT64_MAX, 0};

    for (size_t index = 0; index < trace->span_count; index++) {
        const struct sample *sample = &trace->spans[index].sample;
        range.start_ns = MIN(range.start_ns, sample->start_ns);
        range.end_ns = MAX(range.end_ns, sample->start_ns + sample->duration_ns);
    }
    return range;
}
