#ifndef TALKMAP_TRACE_H
#define TALKMAP_TRACE_H

#include "talkmap/sample.h"
#include "talkmap/time.h"

#define TRACE_MAX_SPANS 1000
#define TRACE_NO_SPAN SIZE_MAX

/* How a span's parent was found. */
enum trace_link {
    LINK_NONE,
    LINK_HEADER,       /* both carry one trace or request id */
    LINK_THREAD,       /* one thread served the request and made the call */
    LINK_GOROUTINE,    /* the same for a goroutine */
    LINK_EVENT_LOOP,   /* the last message that the call's thread had read belonged to the request */
    LINK_SAME_REQUEST, /* a proxy passed the method and the URI on */
    LINK_TIMING,       /* the last message that had reached the caller belonged to the request */
    TRACE_LINKS,
};

/* One call. Its `sample` is redacted, and has messages and a query only if a rule selected it. */
struct trace_span {
    struct sample sample;
    uint64_t id;
    uint64_t remote_parent; /* the span that its `traceparent` names, or 0 */
    size_t parent;          /* an index, or TRACE_NO_SPAN */
    size_t depth;
    enum trace_link link;
    bool certain;
    bool connect_failed; /* the last thing that its callee tried for it was a connect, which failed */
    bool profiled;       /* its callee's stacks are kept */
    uint64_t self_ns;    /* in which none of its children was under way */
    uint32_t audience;   /* who selected it: bits of the linker's user */
    uint32_t tid;        /* of the thread that served it; 0 if unknown */
    bool own_thread;     /* which served nothing else meanwhile */
};

/* A tree of calls. Everything is borrowed until the function that receives it returns. */
struct trace {
    struct slice id;
    struct trace_span *spans; /* the root first; each is followed by its children, with theirs, as they began */
    size_t span_count;
    size_t origin;     /* the deepest span that failed, or TRACE_NO_SPAN */
    uint32_t audience; /* of all its spans */
    bool truncated;    /* it may lack calls */
};

static inline bool sample_has_failed(const struct sample *sample)
{
    return !sample->answered || sample->error || sample->abandoned || sample->refused_login;
}

/* Of two failures the deeper ranks higher, and then one that its parent did not get over. */
static inline size_t trace_rank_failure(const struct trace *trace, const struct trace_span *span)
{
    return 2 * span->depth + (span->parent != TRACE_NO_SPAN && sample_has_failed(&trace->spans[span->parent].sample));
}

/* Makes a span the origin if it has failed, and ranks no lower than the origin so far. */
static inline void trace_note_failure(struct trace *trace, size_t index)
{
    const struct trace_span *span = &trace->spans[index];

    if (sample_has_failed(&span->sample) &&
        (trace->origin == TRACE_NO_SPAN ||
         trace_rank_failure(trace, span) >= trace_rank_failure(trace, &trace->spans[trace->origin])))
        trace->origin = index;
}

#endif
