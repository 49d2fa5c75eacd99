#include "store/traces.h"
#include <stdlib.h>

#include "base/varint.h"
#include "output/trace/json.h"
#include "server/routes/handlers.h"
#include "server/routes/profile_answer.h"

static void write_summary(void *listener, const struct stored_trace *trace)
{
    struct json_writer *writer = listener;

    json_write_open(writer, NULL, '{');
    json_write_count(writer, "number", trace->number);
    fputc(',', writer->stream);
    fwrite(trace->summary.data + 1, 1, trace->summary.length - MIN(trace->summary.length, 2), writer->stream);
    json_write_close(writer, '}');
}

static bool get_number(struct request *request, const char *name, uint64_t *number)
{
    const char *text = request_parameter(request, name);

    *number = text ? request_parse_count(text) : 0;
    return !text || *number || !strcmp(text, "0") ||
           request_fail(request, MHD_HTTP_BAD_REQUEST, "'%s' must be a trace's 'number', not '%.64s'", name, text);
}

bool handle_traces(struct request *request)
{
    struct json_writer *writer = &request->answer;
    struct trace_query query = {.task_id = request_parameter(request, "task"),
                                .service = request_parameter(request, "service"),
                                .edge_id = request_parameter(request, "edge"),
                                .as_stored = request_parameter(request, "after") != NULL,
                                .on_trace = write_summary,
                                .listener = writer};
    struct trace_page page;

    if (!request_get_page(request, &query.limit, &query.cursor, &query.from_ns, &query.to_ns) ||
        !get_number(request, "after", &query.after))
        return false;
    if (query.as_stored && query.cursor)
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "with 'after' there is no 'cursor': give the last 'number' as 'after'");
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "traces", '[');
    if (!store_read_traces(request->backend->store, &query, &page, &request->error))
        return request_fail_backend(request);
    json_write_close(writer, ']');
    json_write_string(writer, "next", *page.next && !query.as_stored ? page.next : NULL);
    json_write_count(writer, "last_number", page.last_number);
    json_write_close(writer, '}');
    return true;
}

/* The trees that have one id. */
struct forest {
    struct request *request;
    struct encoding documents; /* the newest first */
    size_t count;
    bool truncated;
};

static void add_tree(void *listener, const struct stored_trace *trace)
{
    struct forest *forest = listener;

    encode_bytes(&forest->documents, trace->json);
    forest->count++;
}

static void write_forest(void *listener, const struct trace *trace)
{
    const struct forest *forest = listener;
    struct trace whole = *trace;

    whole.truncated |= forest->truncated;
    trace_json_write(&forest->request->answer, &whole);
}

static bool write_trees(struct forest *forest)
{
    struct request *request = forest->request;

    if (forest->documents.failed)
        return request_fail_memory(request);
    if (!forest->count)
        return request_fail(
            request, MHD_HTTP_NOT_FOUND,
            "the history holds no trace '%s'; the daemon keeps traces with --traces, and for TRACE tasks", request->id);
    if (forest->count > 1 || forest->truncated)
        return trace_json_read(encoding_slice(&forest->documents), write_forest, forest, &request->error) ||
               request_fail_backend(request);
    fwrite(forest->documents.data, 1, forest->documents.length, request->answer.stream);
    return true;
}

bool handle_trace(struct request *request)
{
    struct forest forest = {.request = request};
    struct trace_query query = {.trace_id = request->id, .on_trace = add_tree, .listener = &forest};
    struct trace_page page = {0};

    bool written =
        get_number(request, "number", &query.number) &&
        (store_read_traces(request->backend->store, &query, &page, &request->error) || request_fail_backend(request));
    forest.truncated = *page.next;
    written = written && write_trees(&forest);
    free(forest.documents.data);
    return written;
}

bool handle_span_profile(struct request *request)
{
    static const char *const choices[] = {"include", "exclude", NULL};
    const char *children = choices[0];
    struct profile_answer answer;

    bool written = profile_answer_begin(&answer, request, false) &&
                   request_get_choice(request, "children", choices, &children) &&
                   (store_read_span_profile(request->backend->store, (struct span_name){request->id, request->span},
                                            children == choices[0], &answer.profile, &request->error) ||
                    request_fail_backend(request));
    if (written && !answer.profile)
        written = request_fail(request, MHD_HTTP_NOT_FOUND,
                               "the history holds no stacks of that span; a TRACE task stores those of the requests "
                               "that it kept, when it ends");
    written = written && profile_answer_write(&answer, request);
    profile_answer_release(&answer);
    return written;
}
