#include "client/traces.h"

#include <inttypes.h>

#include "base/timestamp.h"
#include "output/trace/json.h"
#include "sample/trace_id.h"

#define TRACES "/api/v1/traces"
#define PAGE_SIZE 200

static uint64_t number_of(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static json_t *fetch_page(struct trace_feed *feed, size_t limit, struct error *error)
{
    uint64_t to_ns = feed->to_ns ? feed->to_ns : TIMESTAMP_LATEST_NS;
    char path[CLIENT_PATH_SIZE];

    snprintf(path, sizeof path, TRACES "?limit=%zu&after=%" PRIu64 "&from=%" PRIu64 "&to=%" PRIu64 "&task=%.64s", limit,
             feed->after, feed->from_ns / MILLISECOND_NS, (to_ns + MILLISECOND_NS - 1) / MILLISECOND_NS,
             feed->task_id ? feed->task_id : "");
    json_t *page = client_fetch_json(feed->client, path, NULL, error);
    if (json_is_array(json_object_get(page, "traces")))
        return page;
    if (page || client_status(feed->client) == 404)
        error_set(error, "%s gives no list of traces; it may be an older talkmap", client_url(feed->client));
    json_decref(page);
    return NULL;
}

bool trace_feed_skip(struct trace_feed *feed, struct error *error)
{
    json_t *page = fetch_page(feed, 1, error);

    feed->after = number_of(page, "last_number");
    json_decref(page);
    return page != NULL;
}

static void lend(void *listener, const struct trace *trace)
{
    struct trace_feed *feed = listener;

    feed->satisfied = !feed->on_trace(feed->listener, trace);
}

/* One that was deleted since it was listed is skipped. */
static bool give(struct trace_feed *feed, const json_t *summary, struct error *error)
{
    struct slice id = slice_of(client_text(summary, "trace_id"));
    char path[CLIENT_PATH_SIZE];
    struct slice json;

    if (!trace_id_is_plain(id) || number_of(summary, "number") <= feed->after)
        return error_set(error, "%s lists its traces not as a talkmap daemon does", client_url(feed->client));
    feed->after = number_of(summary, "number");
    snprintf(path, sizeof path, TRACES "/%s?number=%" PRIu64, id.data, feed->after);
    if (!client_fetch(feed->client, path, NULL, &json, error))
        return client_status(feed->client) == 404;
    return trace_json_read(json, lend, feed, error);
}

bool trace_feed_read(struct trace_feed *feed, struct error *error)
{
    uint64_t last = UINT64_MAX;
    bool whole = true;

    while (whole && !feed->satisfied && feed->after < last) {
        json_t *page = fetch_page(feed, PAGE_SIZE, error);
        const json_t *traces = json_object_get(page, "traces");

        last = MIN(last, number_of(page, "last_number"));
        whole = page != NULL;
        for (size_t index = 0; whole && !feed->satisfied && index < json_array_size(traces); index++)
            whole = give(feed, json_array_get(traces, index), error);
        if (whole && !json_array_size(traces))
            feed->after = MAX(feed->after, last);
        json_decref(page);
    }
    return whole;
}
