#include <inttypes.h>

#include "base/ascii.h"
#include "base/units.h"
#include "output/sample/har.h"
#include "output/sample/json_reader.h"
#include "server/routes/handlers.h"
#include "store/store.h"

#define DEFAULT_LIMIT 100

/* The stored JSON, unparsed, with the sample's `id` and `task` added in front. */
static void write_sample(void *listener, const struct stored_sample *sample)
{
    struct json_writer *writer = listener;
    struct slice members = ascii_between(sample->json, 1, sample->json.length - 1);
    char id[UNITS_TEXT_SIZE];

    snprintf(id, sizeof id, "%" PRIu64, sample->id);
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "id", id);
    json_write_string(writer, "task", sample->task_id && *sample->task_id ? sample->task_id : NULL);
    if (members.length)
        fputc(',', writer->stream);
    fwrite(members.data, 1, members.length, writer->stream);
    json_write_close(writer, '}');
}

bool request_get_page(struct request *request, size_t *limit, const char **cursor, uint64_t *from_ns, uint64_t *to_ns)
{
    const char *page_size = request_parameter(request, "limit");

    *cursor = request_parameter(request, "cursor");
    *limit = page_size ? (size_t)MIN(request_parse_count(page_size), STORE_MAX_SAMPLES) : DEFAULT_LIMIT;
    if (!*limit)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "'limit' must be a whole number above zero, not '%.64s'",
                            page_size);
    if (*cursor && !store_cursor_is_valid(*cursor))
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "'cursor' must be the 'next' of an earlier answer, not '%.64s'", *cursor);
    if (!request_get_times(request, "from", "to", from_ns, to_ns))
        return false;
    if (request_parameter(request, "to"))
        *to_ns = MAX(*to_ns, 1); /* to the store, 0 means no bound */
    return true;
}

static bool get_query(struct request *request, struct sample_query *query)
{
    static const char *const reasons[] = {"5xx",     "4xx",       "slow",  "uri", "unanswered",
                                          "aborted", "abandoned", "login", NULL};
    static const char *const kinds[] = {"5xx", "4xx", "slow", "unanswered", "aborted", "abandoned", "login", NULL};
    static const char *const answers[] = {"true", "false", NULL};
    const char *distinct = NULL;

    query->edge_id = request_parameter(request, "edge");
    query->task_id = request_parameter(request, "task");
    if (!request_get_choice(request, "distinct", answers, &distinct))
        return false;
    query->distinct = distinct == answers[0];
    return request_get_page(request, &query->limit, &query->cursor, &query->from_ns, &query->to_ns) &&
           request_get_choice(request, "reason", reasons, &query->reason) &&
           request_get_choice(request, "kind", kinds, &query->kind);
}

bool handle_samples(struct request *request)
{
    struct json_writer *writer = &request->answer;
    struct sample_query query = {.on_sample = write_sample, .listener = writer};
    char next[STORE_CURSOR_SIZE];

    if (!get_query(request, &query))
        return false;
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "samples", '[');
    if (!store_read_samples(request->backend->store, &query, next, &request->error))
        return request_fail_backend(request);
    json_write_close(writer, ']');
    json_write_string(writer, "next", *next ? next : NULL);
    json_write_close(writer, '}');
    return true;
}

struct lookup {
    struct request *request;
    bool as_har;
    bool found;
    bool failed;
};

static void write_har(void *stream, const struct sample *sample)
{
    SAMPLE_FORMAT_HAR.begin(stream);
    SAMPLE_FORMAT_HAR.write(stream, sample, 0);
    SAMPLE_FORMAT_HAR.end(stream);
}

static void write_found(void *listener, const struct stored_sample *sample)
{
    struct lookup *lookup = listener;
    struct request *request = lookup->request;

    lookup->found = true;
    if (lookup->as_har)
        lookup->failed = !sample_json_read(sample->json, write_har, request->answer.stream, &request->error);
    else
        write_sample(&request->answer, sample);
}

bool handle_sample(struct request *request)
{
    static const char *const formats[] = {"json", "har", NULL};
    const char *format = formats[0];
    struct lookup lookup = {.request = request};
    struct sample_query query = {.id = request_parse_count(request->id), .on_sample = write_found, .listener = &lookup};
    char next[STORE_CURSOR_SIZE];

    if (!request_get_choice(request, "format", formats, &format))
        return false;
    lookup.as_har = format == formats[1];
    if (query.id && (!store_read_samples(request->backend->store, &query, next, &request->error) || lookup.failed))
        return request_fail_backend(request);
    if (!lookup.found)
        return request_fail(request, MHD_HTTP_NOT_FOUND, "the history holds no sample '%s'", request->id);
    if (lookup.as_har)
        request_set_header(request, "Content-Disposition", "attachment; filename=\"talkmap-%" PRIu64 ".har\"",
                           query.id);
    return true;
}
