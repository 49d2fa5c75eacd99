/* Turns a tree of spans into a trace. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "graph/graph.h"
#include "sample/trace_id.h"
#include "trace/model.h"

#define OWN_ID_SIZE 33

enum pending {
    PENDING_NOTHING,
    PENDING_MAYBE, /* a write to a multiplexed line, which need not be a request */
    PENDING_CALL,
};

/* What a span of the trace points at. */
struct span_parts {
    struct process processes[2];
    struct conversation conversation;
    struct call_site site;
    char *uri;
    char *endpoint;
};

static enum pending find_pending(const struct span *span)
{
    enum pending pending = PENDING_NOTHING;

    list_for_each (link, &span->visits) {
        list_for_each (sent, &CONTAINER_OF(link, struct visit, by_line)->sends) {
            const struct line *line = CONTAINER_OF(sent, struct send, by_visit)->line;
            if (line->has_calls)
                pending = MAX(pending, line->multiplexed ? PENDING_MAYBE : PENDING_CALL);
        }
    }
    return pending;
}

/* The call that made a request fail may hang until it times out. */
bool tree_is_complete(const struct linker *linker, const struct span *root)
{
    uint64_t waited_ns = time_between(root->due_ns, linker->now_ns);

    for (const struct span *span = root; span; span = span_next(root, span)) {
        uint64_t patience_ns = PATIENCE_NS + (call_has_failed(&span->call) ? linker->options.request_timeout_ns : 0);
        if (span->claims || (waited_ns < patience_ns && find_pending(span)))
            return false;
    }
    return true;
}

static uint64_t time_alone(const struct span *span)
{
    uint64_t until_ns = span->call.start_ns;
    uint64_t alone_ns = 0;

    list_for_each (link, &span->children) {
        const struct call *child = &SPAN_OF(link, place)->call;
        alone_ns += time_between(until_ns, MIN(child->start_ns, span->call.end_ns));
        until_ns = MAX(until_ns, child->end_ns);
    }
    return alone_ns + time_between(until_ns, span->call.end_ns);
}

static void count_failure(const struct span *span)
{
    bool passed_on = span->connect_failed;

    list_for_each (link, &span->children)
        passed_on |= call_has_failed(&SPAN_OF(link, place)->call);
    graph_add_failure(span->edge, passed_on);
}

static struct slice keep(struct slice text, char **copy)
{
    *copy = malloc(text.length + 1);
    if (!*copy || !text.length)
        return SLICE("");
    return (struct slice){memcpy(*copy, text.data, text.length), text.length};
}

static void describe_site(const struct span *span, struct span_parts *parts)
{
    parts->processes[0].pid = span->source_pid;
    parts->processes[1].pid = span->target_pid;
    parts->conversation = (struct conversation){
        .transport = span->transport,
        .client.process = span->source_is_process ? &parts->processes[0] : NULL,
        .server = {.process = span->target_is_process ? &parts->processes[1] : NULL, .address = span->server},
        .path = span->path};
    parts->site = span->site;
    parts->site.conversation = &parts->conversation;
}

static struct trace_span describe(struct linker *linker, const struct span *span, struct span_parts *parts)
{
    struct trace_span shown = {.sample = linker->options.redact(linker->options.listener, &span->call),
                               .id = span->id,
                               .remote_parent = span->keys.remote_parent,
                               .link = span->link,
                               .certain = span->certain,
                               .connect_failed = span->connect_failed,
                               .self_ns = time_alone(span),
                               .audience = span->audience,
                               .tid = span->tid,
                               .own_thread = span->own_thread && span->keeps_thread};
    struct sample *sample = &shown.sample;

    describe_site(span, parts);
    sample->site = &parts->site;
    sample->endpoint = keep(sample->endpoint, &parts->endpoint);
    sample->uri = span->selection ? span->selection->sample.uri : keep(sample->uri, &parts->uri);
    sample->trace_id = span->trace_id;
    if (span->selection) {
        sample->rule = span->selection->sample.rule;
        sample->reason = span->selection->sample.reason;
        sample->trace_id = span->selection->sample.trace_id;
        sample->request = span->selection->sample.request;
        sample->response = span->selection->sample.response;
    }
    return shown;
}

static void fill(struct linker *linker, const struct span *root, struct trace *trace, struct span_parts *parts)
{
    for (const struct span *span = root; span; span = span_next(root, span), trace->span_count++) {
        struct trace_span *shown = &trace->spans[trace->span_count];
        size_t parent = trace->span_count - 1;

        *shown = describe(linker, span, &parts[trace->span_count]);
        while (span != root && trace->spans[parent].id != span->parent->id)
            parent = trace->spans[parent].parent;
        shown->parent = span == root ? TRACE_NO_SPAN : parent;
        shown->depth = span == root ? 0 : trace->spans[parent].depth + 1;
        if (!trace->id.length && trace_id_is_plain(shown->sample.trace_id))
            trace->id = shown->sample.trace_id;
        trace_note_failure(trace, trace->span_count);
    }
}

static void hand_over(struct linker *linker, const struct span *root, struct trace trace)
{
    struct span_parts *parts = calloc(root->tree_size, sizeof *parts);
    char own_id[OWN_ID_SIZE];

    trace.spans = calloc(root->tree_size, sizeof *trace.spans);
    if (parts && trace.spans) {
        fill(linker, root, &trace, parts);
        snprintf(own_id, sizeof own_id, "%016" PRIx64 "%016" PRIx64, hash_word(root->id, root->callee), root->id);
        trace.id = trace.id.length ? trace.id : slice_of(own_id);
        linker->options.on_trace(linker->options.listener, &trace);
    } else {
        counters_hit_limit(linker->options.counters, LIMIT_TRACE_MEMORY, 1);
    }
    for (size_t index = 0; parts && index < trace.span_count; index++) {
        free(parts[index].uri);
        free(parts[index].endpoint);
    }
    free(parts);
    free(trace.spans);
}

void tree_finish(struct linker *linker, struct span *root)
{
    struct trace trace = {.origin = TRACE_NO_SPAN, .truncated = root->truncated};

    for (const struct span *span = root; span; span = span_next(root, span)) {
        trace.audience |= span->audience;
        trace.truncated |= find_pending(span) == PENDING_CALL;
        if (span->edge && call_has_failed(&span->call))
            count_failure(span);
    }
    if (trace.audience)
        hand_over(linker, root, trace);
    span_destroy_tree(linker, root);
}
