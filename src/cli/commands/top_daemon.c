#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "cli/commands/top.h"
#include "cli/saved_map.h"
#include "client/samples.h"
#include "tui/sample_cache.h"
#include "tui/screen.h"
#include "tui/timeline.h"

#define POLL_MS 500
#define SPAN_NS (VIEW_DATA_MAX_STEPS * SECOND_NS)
/* A second's figures may reach the history in parts, so it is read only after this long. */
#define LAG_NS SECOND_NS

struct top {
    const struct top_settings *settings;
    struct rules *rules;
    struct screen *screen;
    struct sample_cache *cache;
    struct timeline timeline;
    struct counters counters;
    struct stop stop;
    struct sample_feed feed;
    uint64_t end_ns; /* monotonic; 0 for no end */
    struct error *error;
};

static bool wait_for_end(const struct top *top, int wait_ms)
{
    struct pollfd waits[] = {{.fd = top->stop.descriptor, .events = POLLIN},
                             {.fd = screen_descriptor(top->screen), .events = POLLIN}};

    return poll(waits, ARRAY_LENGTH(waits), wait_ms) > 0 ||
           (top->end_ns && clock_read_ns(CLOCK_MONOTONIC) >= top->end_ns);
}

static bool is_over(void *listener)
{
    const struct top *top = listener;

    return top->stop.started && wait_for_end(top, 0);
}

static bool keep_sample(void *listener, const struct sample *sample)
{
    struct top *top = listener;
    struct call call = remote_call_of(sample);
    const char *reason = NULL;

    if (rules_select(top->rules, &call, &top->counters, &reason) &&
        filter_may_take(&top->settings->filter, sample->site, &call) &&
        sample_cache_want(top->cache, sample->site->edge_id, &call))
        sample_cache_add(top->cache, &call, sample);
    return true;
}

static bool show(struct top *top)
{
    struct view_data *data = sample_cache_share(top->cache);

    if (!data)
        return error_set(top->error, "out of memory");
    timeline_share(&top->timeline, data);
    data->live = top->timeline.live;
    data->complete = !data->live;
    data->backend = data->live ? "daemon" : "history";
    data->counters = top->counters;
    screen_show(top->screen, data);
    return true;
}

static bool start_screen(struct top *top)
{
    log_line("capturing from the daemon at %s", client_url(top->feed.client));
    /* Said while the screen is up, it is held back until the end, where it can be read. */
    if (!show(top) || !screen_start(top->screen, top->error))
        return false;
    if (!sample_feed_has_any(&top->feed))
        log_line(REMOTE_NO_SAMPLES);
    return true;
}

/* The caller destroys it. */
static struct snapshot *fetch_window(struct top *top, uint64_t from_ns, uint64_t to_ns)
{
    char path[CLIENT_PATH_SIZE];
    struct saved_map map = {0};
    struct snapshot *snapshot = NULL;

    if (saved_map_fetch(&map, top->feed.client, remote_topology_path(from_ns, to_ns, path), top->error) &&
        (filter_narrow_snapshot(&top->settings->filter.services, map.snapshot) ||
         error_set(top->error, "out of memory"))) {
        snapshot = map.snapshot;
        map.snapshot = NULL;
    }
    saved_map_release(&map);
    return snapshot;
}

static void add_step(struct top *top, struct snapshot *step)
{
    top->counters.lost_events += step->counters.lost_events;
    top->counters.gaps += step->counters.gaps;
    counters_add_limits(&top->counters, &step->counters);
    for (size_t index = 0; index < step->counters.unseen_count; index++)
        counters_note_unseen(&top->counters, step->counters.unseen[index]);
    timeline_add(&top->timeline, step, step->end_ns);
}

/* Takes `window`. */
static bool browse(struct top *top, struct snapshot *window)
{
    uint64_t from_ns = window->start_ns;
    uint64_t to_ns = window->end_ns;

    /* The screen counts its whole span as watched, and gives rates over that. */
    window->start_ns = time_between(window->watched_ns, to_ns);
    timeline_init(&top->timeline, false, window->start_ns, &top->counters);
    add_step(top, window);
    if (!start_screen(top) || !sample_feed_read(&top->feed, from_ns, to_ns, NULL, top->error) || !show(top))
        return false;
    while (!wait_for_end(top, POLL_MS))
        continue;
    return true;
}

/* The whole seconds that the history has, by the daemon's clock. Both are 0 while it has none. */
static bool fetch_span(struct top *top, uint64_t *start_ns, uint64_t *end_ns)
{
    json_t *history = client_fetch_json(top->feed.client, "/api/v1/history", NULL, top->error);
    const json_t *window = json_object_get(history, "window");
    bool fetched = history != NULL;

    *start_ns = *end_ns = 0;
    if (timestamp_parse(client_text(window, "start"), start_ns) &&
        timestamp_parse(client_text(window, "end"), end_ns)) {
        *start_ns -= *start_ns % SECOND_NS;
        *end_ns = time_between(LAG_NS, *end_ns - *end_ns % SECOND_NS);
    }
    json_decref(history);
    return fetched;
}

static bool catch_up(struct top *top)
{
    struct timeline *timeline = &top->timeline;
    uint64_t start_ns;
    uint64_t end_ns;

    if (!fetch_span(top, &start_ns, &end_ns))
        return false;
    start_ns = MAX(start_ns, time_between(SPAN_NS, end_ns));
    /* At the start, after a long pause, and if the daemon's clock was set back. */
    if (timeline->end_ns < start_ns || timeline->end_ns > end_ns + SPAN_NS) {
        timeline_destroy(timeline);
        timeline_init(timeline, true, start_ns, &top->counters);
    }
    while (timeline->end_ns < end_ns) {
        uint64_t due_ns = timeline_due_ns(timeline);
        struct snapshot *step = fetch_window(top, timeline->end_ns, due_ns);
        if (!step)
            return false;
        if (step->end_ns < due_ns) {
            snapshot_destroy(step);
            break;
        }
        step->end_ns = due_ns;
        add_step(top, step);
    }
    return true;
}

static bool follow(struct top *top)
{
    timeline_init(&top->timeline, true, 0, &top->counters);
    bool whole = catch_up(top) && sample_feed_begin(&top->feed, top->error) && start_screen(top) &&
                 sample_feed_read(&top->feed, top->timeline.start_ns, TIMESTAMP_LATEST_NS, NULL, top->error);

    while (whole && (whole = show(top)) && !wait_for_end(top, POLL_MS))
        whole = catch_up(top) && sample_feed_poll(&top->feed, top->error);
    return whole;
}

static bool view_daemon(struct top *top)
{
    const struct top_settings *settings = top->settings;
    uint64_t duration_ns = settings->watch.backend.source.duration_ns;

    top->cache = sample_cache_create(
        &(struct sample_cache_options){.counters = &top->counters, .thinned = !rule_settings_given(&settings->rules)});
    if (!top->cache)
        return error_set(top->error, "out of memory");
    struct snapshot *window = fetch_window(top, settings->remote.since_ns, settings->remote.until_ns);
    if (!window)
        return false;
    top->end_ns = duration_ns ? clock_read_ns(CLOCK_MONOTONIC) + duration_ns : 0;
    /* A daemon that serves a capture file has no present to follow. */
    if (settings->remote.since_ns || !strcmp(window->backend, "file"))
        return browse(top, window);
    snapshot_destroy(window);
    return follow(top);
}

enum exit_status top_daemon(const struct top_settings *settings, const struct operands *operands, struct error *error)
{
    struct top top = {.settings = settings, .error = error};
    struct client_options hook = {.is_cancelled = is_over, .listener = &top};
    enum exit_status status = STATUS_USAGE;

    top.feed = (struct sample_feed){.counters = &top.counters, .on_sample = keep_sample, .listener = &top};
    if (remote_verify(&settings->remote, operands, true, error))
        status = remote_load_rules(&settings->rules, &top.rules, error);
    if (status == STATUS_DONE)
        status = remote_open(&settings->remote, ROLE_VIEWER, hook, &top.feed.client, error);
    if (status == STATUS_DONE) {
        top.screen = screen_create(error);
        bool done = top.screen && stop_open(&top.stop, error) && (view_daemon(&top) || is_over(&top));
        done = top.screen && screen_stop(top.screen, error) && done;
        status = done ? STATUS_DONE : STATUS_FAILED;
    }
    stop_close(&top.stop);
    screen_destroy(top.screen);
    timeline_destroy(&top.timeline);
    sample_cache_destroy(top.cache);
    sample_feed_release(&top.feed);
    client_destroy(top.feed.client);
    rules_destroy(top.rules);
    return status;
}
