#include "client/samples.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/timestamp.h"
#include "output/sample/json_reader.h"

#define SAMPLES "/api/v1/samples"
#define PAGE_SIZE 1000
#define MAX_PAGES_IN_A_MILLISECOND 100
/* How many samples may come between learning how many are new and asking for them. */
#define PAGE_SLACK 16

static uint64_t id_of(const json_t *sample)
{
    return strtoull(client_text(sample, "id"), NULL, 10);
}

static size_t body_bytes(const json_t *sample)
{
    size_t bytes = 0;

    for (const char *const *side = (const char *[]){"request", "response", NULL}; *side; side++) {
        const json_t *message = json_object_get(sample, *side);
        bytes += json_is_object(message) + json_string_length(json_object_get(message, "body"));
    }
    return bytes;
}

/* A call's samples are stored one after another, each for another task. Calls that only look alike share a task. */
static bool is_of_latest_call(const struct sample_feed *feed, const json_t *sample)
{
    static const char *const keys[] = {"time", "duration_ms", "edge", "source", "target", "endpoint", "status"};

    for (size_t index = 0; index < ARRAY_LENGTH(keys); index++) {
        if (!json_equal(json_object_get(feed->call, keys[index]), json_object_get(sample, keys[index])))
            return false;
    }
    return !json_object_get(feed->call_tasks, client_text(sample, "task"));
}

static void lend(void *listener, const struct sample *sample)
{
    struct sample_feed *feed = listener;

    feed->satisfied = !feed->on_sample(feed->listener, sample);
}

static bool give_latest_call(struct sample_feed *feed, struct error *error)
{
    if (!feed->call || feed->call_given || feed->satisfied)
        return true;
    char *text = json_dumps(feed->call, JSON_COMPACT);
    bool given = text ? sample_json_read(slice_of(text), lend, feed, error) : error_set(error, "out of memory");

    free(text);
    feed->call_given = true;
    return given;
}

void sample_feed_release(struct sample_feed *feed)
{
    json_decref(feed->call);
    json_decref(feed->call_tasks);
    feed->call = feed->call_tasks = NULL;
    feed->call_given = false;
}

static bool take(struct sample_feed *feed, json_t *sample, struct error *error)
{
    if (!is_of_latest_call(feed, sample)) {
        if (!give_latest_call(feed, error))
            return false;
        sample_feed_release(feed);
        feed->call_tasks = json_object();
    }
    if (!feed->call || body_bytes(sample) > body_bytes(feed->call)) {
        json_decref(feed->call);
        feed->call = json_incref(sample);
    }
    return !json_object_set_new(feed->call_tasks, client_text(sample, "task"), json_true()) ||
           error_set(error, "out of memory");
}

static json_t *samples_of(const json_t *page)
{
    return json_object_get(page, "samples");
}

static json_t *fetch_page(struct sample_feed *feed, const char *query, size_t limit, struct error *error)
{
    char path[CLIENT_PATH_SIZE];

    snprintf(path, sizeof path, SAMPLES "?limit=%zu%s", limit, query);
    json_t *page = client_fetch_json(feed->client, path, NULL, error);
    if (!page || json_is_array(samples_of(page)))
        return page;
    json_decref(page);
    return error_null(error, "%s answered with no list of samples; check --daemon", client_url(feed->client));
}

/* A stretch of the history, in milliseconds as the API takes them. */
struct stretch {
    uint64_t from_ms;
    uint64_t to_ms;
    const char *task_id;
};

static json_t *fetch_stretch(struct sample_feed *feed, struct stretch stretch, const char *cursor, struct error *error)
{
    char query[CLIENT_PATH_SIZE / 2];

    snprintf(query, sizeof query, "&from=%" PRIu64 "&to=%" PRIu64 "&task=%.64s&cursor=%.64s", stretch.from_ms,
             stretch.to_ms, stretch.task_id ? stretch.task_id : "", cursor);
    return fetch_page(feed, query, PAGE_SIZE, error);
}

/* Where the stretch must end to leave out what its first page holds; 0 if it need not or cannot be split. */
static uint64_t find_split_ms(const json_t *page, struct stretch stretch)
{
    const json_t *oldest = json_array_get(samples_of(page), json_array_size(samples_of(page)) - 1);
    uint64_t time_ns = 0;

    if (!*client_text(page, "next") || !timestamp_parse(client_text(oldest, "time"), &time_ns))
        return 0;
    uint64_t time_ms = time_ns / MILLISECOND_NS;
    return time_ms > stretch.from_ms && time_ms < stretch.to_ms ? time_ms : 0;
}

/* Takes the later pages, which hold older samples, and then this one. */
static bool take_pages(struct sample_feed *feed, struct stretch stretch, const json_t *page, unsigned pages_left,
                       struct error *error)
{
    const char *cursor = client_text(page, "next");
    bool whole = true;

    if (*cursor) {
        json_t *older = pages_left ? fetch_stretch(feed, stretch, cursor, error)
                                   : error_null(error, "the daemon gave too many samples of one millisecond");
        whole = older && take_pages(feed, stretch, older, pages_left - 1, error);
        json_decref(older);
    }
    for (size_t index = json_array_size(samples_of(page)); whole && !feed->satisfied && index--;) {
        json_t *sample = json_array_get(samples_of(page), index);
        if (!feed->following || id_of(sample) < feed->next_id)
            whole = take(feed, sample, error);
    }
    return whole;
}

/* The API pages from the newest back. To hold only a page or two at once, this first walks back and notes where each
 * page began, and then asks for those stretches again in the other order. */
bool sample_feed_read(struct sample_feed *feed, uint64_t from_ns, uint64_t to_ns, const char *task_id,
                      struct error *error)
{
    struct stretch stretch = {from_ns / MILLISECOND_NS, (to_ns + MILLISECOND_NS - 1) / MILLISECOND_NS, task_id};
    uint64_t *later_ends_ms = NULL;
    size_t capacity = 0;
    size_t count = 0;
    bool whole = true;

    while (whole && !feed->satisfied && stretch.from_ms < stretch.to_ms) {
        json_t *page = fetch_stretch(feed, stretch, "", error);
        uint64_t split_ms = page ? find_split_ms(page, stretch) : 0;
        if (!split_ms) {
            whole = page && take_pages(feed, stretch, page, MAX_PAGES_IN_A_MILLISECOND, error);
            stretch.from_ms = stretch.to_ms;
            stretch.to_ms = count ? later_ends_ms[--count] : 0;
        } else if (array_reserve(&later_ends_ms, &capacity, count + 1, sizeof *later_ends_ms)) {
            later_ends_ms[count++] = stretch.to_ms;
            stretch.to_ms = split_ms;
        } else {
            whole = error_set(error, "out of memory");
        }
        json_decref(page);
    }
    free(later_ends_ms);
    return whole && give_latest_call(feed, error);
}

bool sample_feed_has_any(struct sample_feed *feed)
{
    json_t *page = fetch_page(feed, "", 1, &(struct error){{0}});
    bool any = !page || json_array_size(samples_of(page));

    json_decref(page);
    return any;
}

/* The list is in the order in which calls began, so a slow call's sample is new and yet far down. Ids count up by one
 * as samples are stored. So following goes by id, and uses the list only to get most of them in one answer. */

struct newest {
    json_t *by_id;
    uint64_t least_id; /* both are 0 if there is none */
    uint64_t greatest_id;
};

static bool fetch_newest(struct sample_feed *feed, size_t limit, struct newest *newest, struct error *error)
{
    json_t *page = fetch_page(feed, "", MIN(limit, PAGE_SIZE), error);
    bool fetched = page != NULL;
    json_t *sample;
    size_t index;

    json_decref(newest->by_id);
    *newest = (struct newest){.by_id = json_object()};
    json_array_foreach(samples_of(page), index, sample)
    {
        json_object_set(newest->by_id, client_text(sample, "id"), sample);
        newest->least_id = index ? MIN(newest->least_id, id_of(sample)) : id_of(sample);
        newest->greatest_id = MAX(newest->greatest_id, id_of(sample));
    }
    json_decref(page);
    return fetched;
}

/* Goes on from `next_id` to the first id beyond the list's that the daemon doesn't have. */
static bool walk_ids(struct sample_feed *feed, const struct newest *newest, bool giving, struct error *error)
{
    char path[CLIENT_PATH_SIZE];
    bool whole = true;

    for (size_t left = SAMPLE_FEED_MAX_BACKLOG; whole && left && feed->next_id && !feed->satisfied; left--) {
        snprintf(path, sizeof path, SAMPLES "/%" PRIu64, feed->next_id);
        json_t *sample = json_incref(json_object_get(newest->by_id, path + strlen(SAMPLES "/")));
        if (!sample)
            sample = client_fetch_json(feed->client, path, NULL, error);
        if (!sample && client_status(feed->client) != 404)
            return false;
        if (!sample && feed->next_id > newest->greatest_id)
            break;
        whole = !sample || !giving || take(feed, sample, error);
        json_decref(sample);
        /* Samples keep coming, and the next poll gets them in one answer. */
        if (feed->next_id++ >= newest->greatest_id + (giving ? PAGE_SLACK : PAGE_SIZE))
            break;
    }
    return whole;
}

bool sample_feed_begin(struct sample_feed *feed, struct error *error)
{
    struct newest newest = {0};
    bool begun = fetch_newest(feed, PAGE_SLACK, &newest, error);

    feed->following = true;
    feed->next_id = newest.greatest_id;
    begun = begun && walk_ids(feed, &newest, false, error);
    json_decref(newest.by_id);
    return begun;
}

bool sample_feed_poll(struct sample_feed *feed, struct error *error)
{
    struct newest newest = {0};
    bool whole = fetch_newest(feed, feed->next_id ? 1 : PAGE_SIZE, &newest, error);

    if (whole && !feed->next_id) {
        /* Ids need not begin at 1, since a history may have lost all its samples. */
        bool has_all = json_object_size(newest.by_id) < PAGE_SIZE;
        feed->next_id =
            has_all ? newest.least_id : 1 + newest.greatest_id - MIN(newest.greatest_id, SAMPLE_FEED_MAX_BACKLOG);
    } else if (whole && newest.greatest_id > feed->next_id) {
        uint64_t behind = newest.greatest_id - feed->next_id + 1;
        if (behind > SAMPLE_FEED_MAX_BACKLOG) {
            counters_hit_limit(feed->counters, LIMIT_OUTPUT_QUEUE, behind - PAGE_SIZE);
            feed->next_id += behind - PAGE_SIZE;
        }
        whole = fetch_newest(feed, behind + PAGE_SLACK, &newest, error);
    }
    whole = whole && walk_ids(feed, &newest, true, error) && give_latest_call(feed, error);
    json_decref(newest.by_id);
    return whole;
}
